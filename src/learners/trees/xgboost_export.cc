#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "learners/trees/trees_model.h"
#include "loss/link.h"

namespace headrace::trees {
namespace {

/// XGBoost reads only 32-bit floats.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, float>;

/// Appends a value as UBJSON. XGBoost reads only lengths of 64 bits, which general writers do not give.
void write_ubjson(const Json& json, std::string& out) {
  const auto number = [&](char type, auto value) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(value)>>(value);
    (out += type).append(bytes.rbegin(), bytes.rend());
  };
  const auto text = [&](const std::string& value) {
    number('L', uint64_t{value.size()});
    out += value;
  };
  if (json.is_object()) {
    out += '{';
    for (const auto& [key, value] : json.items()) {
      text(key);
      write_ubjson(value, out);
    }
    out += '}';
  } else if (json.is_array()) {
    out += "[#";
    number('L', uint64_t{json.size()});
    for (const Json& item : json) write_ubjson(item, out);
  } else if (json.is_string()) {
    out += 'S';
    text(json.get<std::string>());
  } else if (json.is_number_float()) {
    number('d', json.get<float>());
  } else {
    number('l', json.get<int32_t>());
  }
}

void check_suits_xgboost(const TreesModel& model) {
  const auto refuse = [](const std::string& reason) {
    throw Error(ErrorKind::kUsage, "cannot_export", "this model cannot be exported to XGBoost's format: " + reason,
                "Train it with [--param plain=true], or score rows with [`headrace predict`]."_msg);
  };
  const std::vector<std::string> hashed = hashed_columns(model, /*is_onnx=*/false);
  if (!hashed.empty())
    refuse(formatted("it knows {} only by hashes, as it does any words, lists, and categories of very many values",
                     quote_list(hashed)));
  if (model.inputs().plan().has_linear_start) refuse("its trees start from a linear model");
  if (!model.inputs().plan().crosses.empty()) refuse("it splits on crosses of categories");
  const std::vector<bool> is_used = model.forest().used_inputs(model.inputs().width());
  for (size_t i = 0; i < model.transforms.numbers.size(); ++i) {
    const NumberFeature& feature = model.transforms.numbers[i];
    if (is_used[i] && feature.scale.origin != 0) {
      refuse(formatted("it tells apart values of {} that XGBoost's 32-bit numbers cannot",
                       quote(model.transforms.inputs[feature.input].name)));
    }
  }
}

/// Returns the forest with each split on a statistic turned into one on the set of values that it sends right.
Forest with_only_features(const TreesModel& model) {
  const Inputs& inputs = model.inputs();
  Forest forest = model.forest().with_some_round();
  for (size_t s = 0; s < inputs.plan().statistics.size(); ++s) {
    const Statistic& statistic = inputs.plan().statistics[s];
    const std::vector<float> values = model.statistic_values(s);
    const uint32_t slots = inputs.slots_of(statistic);
    for (Node& node : forest.nodes) {
      if (node.input < inputs.first_of_statistic(s) || node.input >= inputs.first_of_statistic(s + 1)) continue;
      const float* column = &values[(node.input - inputs.first_of_statistic(s)) * slots];
      node.input = static_cast<uint32_t>(inputs.first_table() + statistic.table);
      node.categories = forest.add_set(slots, [&](uint32_t slot) { return node.sends_number_right(column[slot]); });
    }
  }
  return forest;
}

Json tree_json(const TreesModel& model, const Forest& forest, size_t tree) {
  const Inputs& inputs = model.inputs();
  const size_t root = forest.roots[tree];
  const size_t size = forest.end_of(tree) - root;
  Json json{{"id", tree},
            {"parents", std::vector<int64_t>(size, INT32_MAX)},
            {"tree_param",
             {{"num_deleted", "0"},
              {"num_feature", std::to_string(inputs.first_sparse())},
              {"num_nodes", std::to_string(size)},
              {"size_leaf_vector", "1"}}}};
  for (const char* name : {"categories", "categories_nodes", "categories_segments", "categories_sizes"})
    json[name] = Json::array();
  // The first round's leaves take in the base margin, and a regression's leaves its scale. Under a logarithmic link,
  // the scale is a shift of the margin.
  const InverseLink link(*model.loss, model.target);
  const double scale = link.unit();
  const double offset = tree < forest.base.size() ? link.origin() + scale * forest.base[tree] : 0;
  for (size_t id = 0; id < size; ++id) {
    const Node& node = forest.nodes[root + id];
    const bool is_set = node.tests_set();
    const int64_t left = node.is_leaf() ? -1 : static_cast<int64_t>(node.left - root);
    const auto value = static_cast<float>(node.is_leaf() ? offset + scale * node.value : is_set ? 0 : node.value);
    const bool missing_goes_left =
        !(is_set ? forest.sends_slot_right(node, kMissingSlot) : node.sends_number_right(kMissing));
    const Json cells{{"left_children", left},
                     {"right_children", left < 0 ? left : left + 1},
                     {"split_indices", node.is_leaf() ? 0 : node.input},
                     {"split_conditions", value},
                     {"split_type", is_set ? 1 : 0},
                     {"default_left", missing_goes_left ? 1 : 0},
                     {"base_weights", node.is_leaf() ? value : 0.0F},
                     {"loss_changes", node.gain},
                     {"sum_hessian", node.cover}};
    for (const auto& [name, cell] : cells.items()) json[name].push_back(cell);
    if (!node.is_leaf()) json["parents"][left] = json["parents"][left + 1] = id;
    if (!is_set) continue;
    const size_t first = json["categories"].size();
    const uint32_t slots = inputs.shape().tables[node.input - inputs.first_table()];
    for (uint32_t slot = 0; slot < slots; ++slot) {
      if (forest.sends_slot_right(node, slot)) json["categories"].push_back(slot);
    }
    if (json["categories"].size() == first) json["categories"].push_back(slots);  // XGBoost takes no empty set.
    json["categories_nodes"].push_back(id);
    json["categories_segments"].push_back(first);
    json["categories_sizes"].push_back(json["categories"].size() - first);
  }
  return json;
}

/// XGBoost's Python package takes only distinct names without brackets or <.
std::vector<std::string> input_names(const FeatureNames& names) {
  std::vector<std::string> wanted;
  for (size_t i = 0; i < names.dense.size(); i += 2) wanted.push_back(names.dense[i]);
  wanted.insert(wanted.end(), names.tables.begin(), names.tables.end());
  std::set<std::string> taken;
  for (std::string& name : wanted) {
    std::ranges::replace_if(name, [](char c) { return c == '[' || c == ']' || c == '<'; }, '_');
    while (!taken.insert(name).second) name += '_';
  }
  return wanted;
}

/// For each category or part of a time, the code of each value.
nlohmann::json category_codes(const Model& model, std::span<const std::string> names) {
  nlohmann::json codes = nlohmann::json::object();
  for (size_t t = 0; t < names.size(); ++t) {
    const CategoryFeature& feature = model.transforms.categories[t];
    for (uint32_t i = 0; i + kFirstKnownSlot < feature.slots; ++i) {
      const std::string value = !is_calendar(feature.part)
                                    ? model.vocabularies[t][i]
                                    : std::to_string(feature.part == CellPart::kHour ? i : i + 1);
      codes[names[t]][value] = kFirstKnownSlot + i;
    }
  }
  return codes;
}

std::vector<std::string> output_names(const Model& model) {
  const Target& target = model.target;
  if (has_classes(target.task)) return {"probability"};
  if (target.task == Task::kRanking) return {"score"};
  if (!target.quantiles.empty()) return model.quantile_names();
  return {target.exposure.empty() ? "prediction" : "rate"};
}

/// Returns XGBoost's loss that has the same link, and is otherwise the nearest.
Json objective_of(const Model& model) {
  const Target& target = model.target;
  const auto plain = [](const char* name) {
    return Json{{"name", name}, {"reg_loss_param", {{"scale_pos_weight", "1"}}}};
  };
  if (target.task == Task::kBinary) return plain("binary:logistic");
  if (target.task == Task::kMulticlass)
    return {{"name", "multi:softprob"},
            {"softmax_multiclass_param", {{"num_class", std::to_string(target.outputs())}}}};
  if (target.task == Task::kRanking) return {{"name", "rank:ndcg"}, {"lambdarank_param", {{"ndcg_exp_gain", "1"}}}};
  if (!target.quantiles.empty()) {
    std::vector<std::string> levels;
    for (const double level : target.quantiles) levels.push_back(format_number(level));
    return {{"name", "reg:quantileerror"},
            {"quantile_loss_param", {{"quantile_alpha", "[" + join(levels, ",") + "]"}}}};
  }
  const std::optional<double> power = model.loss->variance_power();
  if (power == 1) return {{"name", "count:poisson"}, {"poisson_regression_param", {{"max_delta_step", "0.7"}}}};
  if (power == 2) return plain("reg:gamma");
  if (power)
    return {{"name", "reg:tweedie"}, {"tweedie_regression_param", {{"tweedie_variance_power", format_number(*power)}}}};
  return model.loss->has_surrogate_hessians() ? Json{{"name", "reg:absoluteerror"}} : plain("reg:squarederror");
}

}  // namespace

Exported TreesModel::to_xgboost(Context& context, bool as_text) const {
  check_suits_xgboost(*this);
  const Forest forest = with_only_features(*this);
  Exported result{.inputs = input_names(transforms.feature_names()), .outputs = output_names(*this)};
  const auto tables = std::span(result.inputs).subspan(inputs_.first_table());
  std::vector<std::string> types(inputs_.first_table(), "float");
  types.resize(inputs_.first_sparse(), "c");

  Json booster{
      {"gbtree_model_param", {{"num_parallel_tree", "1"}, {"num_trees", std::to_string(forest.roots.size())}}}};
  for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
    booster["trees"].push_back(tree_json(*this, forest, tree));
    booster["tree_info"].push_back(tree % forest.base.size());
  }
  for (size_t round = 0; round <= forest.rounds(); ++round)
    booster["iteration_indptr"].push_back(round * forest.base.size());
  const Task task = target.task;
  const std::string classes = std::to_string(task == Task::kMulticlass ? forest.base.size() : 0);
  const auto text = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  };
  const Json json{{"version", {3, 0, 0}},
                  {"learner",
                   {{"attributes",
                     {{"categories", text(category_codes(*this, tables))},
                      {"origins", "{}"},
                      {"threshold", format_number(threshold.value_or(0.5))},
                      {"classes", text(target.labels)}}},
                    {"feature_names", result.inputs},
                    {"feature_types", types},
                    {"objective", objective_of(*this)},
                    {"gradient_booster", {{"name", "gbtree"}, {"model", std::move(booster)}}},
                    {"learner_model_param",
                     {{"base_score", task == Task::kBinary  ? "0.5"
                                     : loss->has_log_link() ? "1"
                                                            : "0"},
                      {"boost_from_average", "0"},
                      {"num_class", classes},
                      {"num_feature", std::to_string(types.size())},
                      {"num_target", std::to_string(std::max<size_t>(target.quantiles.size(), 1))}}}}}};
  if (as_text) {
    result.bytes = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  } else {
    write_ubjson(json, result.bytes);
  }
  for (const Column& input : transforms.inputs) {
    const auto rules = conventions.rules.find(input.name);
    if (rules == conventions.rules.end() || !rules->second.zone.has_offset()) continue;
    context.warn("local_times", formatted("XGBoost takes {} as the clock shows it in {}, and not in UTC",
                                          quote(input.name), printable(rules->second.zone.name)));
  }
  if (!target.exposure.empty())
    context.warn("exposure_not_applied",
                 formatted("XGBoost gives the rate. Multiply it by {}.", quote(target.exposure)));
  if (target.is_floored)
    context.warn("floor_not_applied", "XGBoost may predict below 0, where headrace gives 0. Clip its predictions.");
  if (target.quantiles.size() > 1)
    context.warn("quantiles_not_sorted", "XGBoost's quantiles may cross. Sort each row's values, as headrace does.");
  if (threshold)
    context.warn("threshold_not_applied",
                 "XGBoost gives only probabilities. The threshold is in the model's `threshold` attribute.");
  if (!tables.empty()) {
    context.warn(
        "category_codes",
        formatted(
            "XGBoost takes codes for {}. The model's `categories` attribute lists them, and any other value is {}.",
            quote_list(tables), kUnknownSlot));
  }
  return result;
}

}  // namespace headrace::trees
