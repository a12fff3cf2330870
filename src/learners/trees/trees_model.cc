#include "learners/trees/trees_model.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "learners/trees/trees_explainer.h"
#include "learners/trees/trees_learner.h"
#include "model/weight_tables.h"

namespace headrace::trees {
namespace {

/// Makes the forest's sets cover categories that have grown. A new slot goes the way of its parent.
void grow_sets(Forest& forest, const Inputs& inputs, const std::vector<ParentSlots>& parents) {
  const Forest old{.category_bits = std::exchange(forest.category_bits, {})};
  for (Node& node : forest.nodes) {
    if (!node.tests_set()) continue;
    const size_t table = node.input - inputs.first_table();
    const ParentSlots& parent_of = parents[table];
    node.categories = forest.add_set(
        parent_of.empty() ? inputs.shape().tables[table] : parent_of.size(),
        [&](uint32_t slot) { return old.sends_slot_right(node, parent_of.empty() ? slot : parent_of[slot]); });
  }
}

/// Returns a grown category's ids in crosses. A value keeps its id, and one that was unknown gets a new one.
std::vector<uint32_t> grown_ids(const std::vector<uint32_t>& ids, uint32_t old_slots, const ParentSlots& parents,
                                bool has_vocabulary) {
  std::vector<uint32_t> grown;
  uint32_t next_id = old_slots;
  for (const uint32_t parent : parents) {
    const bool is_new = has_vocabulary && parent == kUnknownSlot && grown.size() >= kFirstKnownSlot;
    const uint32_t old_id = ids.empty() ? parent : ids[parent];
    grown.push_back(is_new ? next_id++ : old_id);
  }
  return grown;
}

}  // namespace

TreesModel::TreesModel(ModelSpec spec, Forest forest, InputPlan plan, InputTables tables)
    : Model(trees_learner().model, std::move(spec)),
      forest_(std::move(forest)),
      inputs_(transforms.shape(), target.outputs(), std::move(plan)),
      tables_(std::move(tables)),
      binned_(BinnedModel::of(forest_, inputs_)) {}

std::unique_ptr<Model> TreesModel::of_used_inputs(ModelSpec spec, Forest forest, const Inputs& inputs,
                                                  bool uses_linear_start, InputTables tables) {
  InputPlan plan = inputs.plan();
  std::vector<uint32_t> places(uses_linear_start ? inputs.first_of_statistic(0) : inputs.first_margin());
  auto width = static_cast<uint32_t>(places.size());
  std::iota(places.begin(), places.end(), 0);
  places.resize(inputs.width());

  const std::vector<bool> is_used = forest.used_inputs(inputs.width());
  plan.statistics.clear();
  size_t totals = 0;
  for (size_t s = 0; s < inputs.plan().statistics.size(); ++s) {
    const auto own_inputs = std::views::iota(inputs.first_of_statistic(s), inputs.first_of_statistic(s + 1));
    if (std::ranges::none_of(own_inputs, [&](size_t input) { return is_used[input]; })) continue;
    for (const size_t input : own_inputs) places[input] = width++;
    tables.rows[plan.statistics.size()] = tables.rows[s];
    plan.statistics.push_back(inputs.plan().statistics[s]);
    for (size_t i = inputs.first_total(s); i < inputs.first_total(s + 1); ++i)
      tables.totals[totals++] = tables.totals[i];
  }
  tables.rows.resize(plan.statistics.size());
  tables.totals.resize(totals);
  for (Node& node : forest.nodes) {
    if (!node.is_leaf()) node.input = places[node.input];
  }
  if (!uses_linear_start) {
    plan.drop_linear_start();
    tables = {std::move(tables.rows), std::move(tables.totals)};
  }
  return std::make_unique<TreesModel>(std::move(spec), std::move(forest), std::move(plan), std::move(tables));
}

std::unique_ptr<Model> TreesModel::load(ModelSpec spec, const Parts& parts) {
  const auto fits_a_float = [](size_t count) { return count < 1U << 24; };
  const FeatureShape shape = spec.transforms.shape();
  check_parameter_shapes(shape.crosses.empty() && std::ranges::all_of(shape.tables, fits_a_float) &&
                         fits_a_float(std::accumulate(shape.sparse.begin(), shape.sparse.end(), size_t{0})));
  InputPlan plan = parts.contains("inputs") ? parts.value<InputPlan>("inputs") : InputPlan::of_features(shape);
  plan.validate(shape);
  const Inputs inputs(shape, spec.target.outputs(), plan);
  InputTables tables;
  if (plan.learns()) {
    tables = {parts.array<double>("statistic_rows"), parts.array<float>("statistic_totals"),
              parts.array<float>("weights"), load_optimizer_state(parts, inputs.weight_count())};
  }
  check_parameter_shapes(tables.rows.size() == plan.statistics.size() && tables.totals.size() == inputs.total_count() &&
                         tables.weights.size() == inputs.weight_count());
  auto forest = parts.value<Forest>("forest");
  forest.validate(inputs.categories(), spec.target.outputs());
  return std::make_unique<TreesModel>(std::move(spec), std::move(forest), std::move(plan), std::move(tables));
}

void TreesModel::save(Parts& parts) const {
  parts.add_value("forest", forest_);
  parts.add_value("inputs", inputs_.plan());
  parts.add_array("statistic_rows", tables_.rows);
  parts.add_array("statistic_totals", tables_.totals);
  parts.add_array("weights", tables_.weights);
  parts.add_array(kOptimizerStatePart, tables_.optimizer_state);
}

std::unique_ptr<Model> TreesModel::clone() const { return std::make_unique<TreesModel>(*this); }

std::unique_ptr<Scorer> TreesModel::make_scorer() const {
  return make_forest_scorer(forest_, inputs_, tables_, binned_.get());
}

std::unique_ptr<Explainer> TreesModel::make_explainer() const { return make_trees_explainer(*this); }
uint64_t TreesModel::explainer_bytes() const { return trees_explainer_bytes(*this); }

uint64_t TreesModel::bytes() const { return 3 * forest_.bytes() / 2 + inputs_.bytes() + tables_.bytes(); }
uint64_t TreesModel::scorer_bytes() const { return forest_scorer_bytes(inputs_, binned_.get()); }
uint64_t TreesModel::row_work() const { return forest_.nodes.size() / 8 + 8 * inputs_.width(); }

std::string TreesModel::size_text() const {
  std::string text = formatted("{}, {}", plural(forest_.rounds(), "round"), plural(forest_.nodes.size(), "node"));
  const InputPlan& plan = inputs_.plan();
  if (!plan.crosses.empty()) text += formatted(", {} of categories", plural(plan.crosses.size(), "combination"));
  if (plan.has_linear_start) text += formatted(", a linear start of {}", plural(tables_.weights.size(), "weight"));
  return text;
}

std::vector<std::vector<uint32_t>> TreesModel::columns_of_features() const {
  const InputPlan& plan = inputs_.plan();
  std::vector<std::vector<uint32_t>> columns;
  for (const NumberFeature& feature : transforms.numbers) columns.push_back({feature.input});
  for (const CategoryFeature& feature : transforms.categories) columns.push_back({feature.input});
  for (size_t s = 0; s < transforms.sparse.size(); ++s)
    columns.insert(columns.end(), plan.sparse_slots[s].size(), {transforms.sparse[s].input});
  for (const CategoryCross& cross : plan.crosses) {
    std::vector<uint32_t>& members = columns.emplace_back();
    for (const uint32_t table : cross.tables) members.push_back(transforms.categories[table].input);
    for (const uint32_t number : cross.numbers) members.push_back(transforms.numbers[number].input);
  }
  return columns;
}

std::vector<double> TreesModel::importance() const {
  const InputPlan& plan = inputs_.plan();
  if (plan.has_linear_start || transforms.sparse.empty()) return {};
  const std::vector<std::vector<uint32_t>> columns = columns_of_features();
  std::vector<std::vector<uint32_t>> sources;
  for (size_t input = 0; input < inputs_.width(); ++input) sources.push_back(columns[inputs_.feature_of(input)]);
  std::vector<double> sums(transforms.inputs.size());
  for (const Node& node : forest_.nodes) {
    if (node.is_leaf()) continue;
    for (const uint32_t source : sources[node.input])
      sums[source] += node.gain / static_cast<double>(sources[node.input].size());
  }
  return sums;
}

void TreesModel::shift_margins(std::span<const float> shifts) {
  for (size_t k = 0; k < shifts.size(); ++k) forest_.base[k] += shifts[k];
}

// The statistics are sums over all rows, and new trees must stand out from the noise. That leaves the linear start.
void TreesModel::damp_update(const Model& earlier, double new_share) {
  const InputTables& start = dynamic_cast<const TreesModel&>(earlier).tables_;
  damp_weights(start.weights, start.optimizer_state, tables_.optimizer_state, new_share, 1, tables_.weights);
}

void TreesModel::grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) {
  grow_sets(forest_, inputs_, parents);
  InputPlan plan = inputs_.plan();
  for (const CategoryCross& cross : plan.crosses) {
    for (const uint32_t t : cross.tables) {
      if (parents[t].empty()) continue;
      plan.cross_ids[t] = grown_ids(inputs_.plan().cross_ids[t], old_shape.tables[t], parents[t],
                                    !transforms.categories[t].is_hashed());
    }
  }

  std::vector<size_t> starts;
  FeatureShape counted;
  std::vector<ParentSlots> counted_parents;
  for (size_t s = 0; s < plan.statistics.size(); ++s) {
    const uint32_t table = plan.statistics[s].table;
    starts.push_back(inputs_.first_total(s));
    counted.tables.push_back(inputs_.slots_of(plan.statistics[s]));
    counted_parents.push_back(table < parents.size() ? parents[table] : ParentSlots());
  }
  tables_.totals = with_grown_tables(tables_.totals, starts, inputs_.totals_per_slot(), counted, counted_parents);

  starts.clear();
  for (size_t k = 0; plan.has_linear_start && k < inputs_.outputs(); ++k) {
    for (const Term& term : inputs_.linear().terms()) {
      if (term.kind == Term::Kind::kTable && term.index < parents.size())
        starts.push_back(inputs_.linear().start(term, k));
    }
  }
  tables_.weights = with_grown_tables(tables_.weights, starts, 1, old_shape, parents);
  tables_.optimizer_state = with_grown_tables(tables_.optimizer_state, starts, 1, old_shape, parents);
  inputs_ = Inputs(transforms.shape(), target.outputs(), std::move(plan));
  binned_ = BinnedModel::of(forest_, inputs_);
}

std::vector<float> TreesModel::statistic_values(size_t index) const {
  std::vector<uint32_t> slots(inputs_.slots_of(inputs_.plan().statistics[index]));
  std::iota(slots.begin(), slots.end(), 0);
  const size_t columns = 1 + inputs_.plan().scores.size();
  std::vector<float> values(columns * slots.size());
  inputs_.write_statistic(tables_, index, slots, {values.data(), slots.size(), columns});
  return values;
}

}  // namespace headrace::trees
