#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "learners/trees/trees_model.h"
#include "learners/trees/xgboost.h"

namespace headrace {
namespace {

/// XGBoost reads only 32-bit floats.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, float>;

Json tree_json(const TreesModel& model, const TreeInputs& inputs, size_t tree) {
  const Forest& forest = model.forest();
  const size_t root = forest.roots[tree];
  const size_t size = forest.end_of(tree) - root;
  Json json{{"id", tree},
            {"parents", std::vector<int64_t>(size, INT32_MAX)},
            {"tree_param",
             {{"num_deleted", "0"},
              {"num_feature", std::to_string(inputs.width())},
              {"num_nodes", std::to_string(size)},
              {"size_leaf_vector", "1"}}}};
  for (const char* name : {"categories", "categories_nodes", "categories_segments", "categories_sizes"})
    json[name] = Json::array();
  // The first round's leaves take in the base margin, and a regression's leaves its scale.
  const double offset = tree < forest.base.size() ? model.target.mean + model.target.scale * forest.base[tree] : 0;
  for (size_t id = 0; id < size; ++id) {
    const TreeNode& node = forest.nodes[root + id];
    const bool is_set = node.categories != TreeNode::kNone;
    const int64_t left = node.is_leaf() ? -1 : static_cast<int64_t>(node.left - root);
    const auto value = static_cast<float>(node.is_leaf() ? offset + model.target.scale * node.value
                                          : is_set       ? 0
                                                         : node.value);
    const bool missing_goes_left = is_set ? !forest.sends_right(node, kMissingSlot) : TreeInputs::kMissing < node.value;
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
    for (uint32_t slot = 0; slot < inputs.categories(node.input); ++slot) {
      if (forest.sends_right(node, slot)) json["categories"].push_back(slot);
    }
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

}  // namespace

Exported TreesModel::to_xgboost(Context& context, bool as_text) const {
  check_exportable(*this, "XGBoost's format");
  const TreeInputs inputs(transforms.shape());
  Exported result{.inputs = input_names(transforms.feature_names()),
                  .outputs = {target.task == Task::kRegression ? "prediction" : "probability"}};
  const auto tables = std::span(result.inputs).subspan(inputs.numbers());
  nlohmann::json origins = nlohmann::json::object();
  for (size_t i = 0; i < inputs.numbers(); ++i) {
    if (const double origin = transforms.numbers[i].scale.origin; origin != 0) origins[result.inputs[i]] = origin;
  }
  std::vector<std::string> types(inputs.numbers(), "float");
  types.resize(inputs.width(), "c");

  Json booster{
      {"gbtree_model_param", {{"num_parallel_tree", "1"}, {"num_trees", std::to_string(forest_.roots.size())}}}};
  for (size_t tree = 0; tree < forest_.roots.size(); ++tree) {
    booster["trees"].push_back(tree_json(*this, inputs, tree));
    booster["tree_info"].push_back(tree % forest_.base.size());
  }
  for (size_t round = 0; round <= forest_.rounds(); ++round)
    booster["iteration_indptr"].push_back(round * forest_.base.size());
  const Task task = target.task;
  const std::string classes = std::to_string(task == Task::kMulticlass ? forest_.base.size() : 0);
  const Json objective = task == Task::kMulticlass
                             ? Json{{"name", "multi:softprob"}, {"softmax_multiclass_param", {{"num_class", classes}}}}
                             : Json{{"name", task == Task::kBinary ? "binary:logistic" : "reg:squarederror"},
                                    {"reg_loss_param", {{"scale_pos_weight", "1"}}}};
  const auto text = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  };
  const Json json{{"version", {3, 0, 0}},
                  {"learner",
                   {{"attributes",
                     {{"categories", text(category_codes(*this, tables))},
                      {"origins", text(origins)},
                      {"threshold", format_number(threshold.value_or(0.5))},
                      {"classes", text(target.labels)}}},
                    {"feature_names", result.inputs},
                    {"feature_types", types},
                    {"objective", objective},
                    {"gradient_booster", {{"name", "gbtree"}, {"model", std::move(booster)}}},
                    {"learner_model_param",
                     {{"base_score", task == Task::kBinary ? "0.5" : "0"},
                      {"boost_from_average", "0"},
                      {"num_class", classes},
                      {"num_feature", std::to_string(inputs.width())},
                      {"num_target", "1"}}}}}};
  result.bytes = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (!as_text) result.bytes = xgboost::to_binary(result.bytes);
  if (!origins.empty()) {
    context.warn("shifted_inputs",
                 formatted("XGBoost reads float32, which would blur some large numbers. Subtract these from their "
                           "columns first, as the model's `origins` attribute also says: {}",
                           text(origins)));
  }
  for (const Column& input : transforms.inputs) {
    const auto rules = conventions.rules.find(input.name);
    if (rules == conventions.rules.end() || !rules->second.zone.has_offset()) continue;
    context.warn("local_times", formatted("XGBoost takes {} as the clock shows it in {}, and not in UTC",
                                          quote(input.name), printable(rules->second.zone.name)));
  }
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

}  // namespace headrace
