#include "train/effects.h"
#include <numeric>
#include <set>
#include "base/text.h"
#include "model/block_scorer.h"
#include "prep/sample_values.h"
#include "prep/stand_ins.h"
#include "runtime/worker_states.h"
#include "train/sample_rows.h"

namespace headrace {
namespace {

constexpr size_t kMaxGridValues = 20;
constexpr size_t kMaxShownClasses = 12;
constexpr size_t kMinEffectRows = 16;
constexpr size_t kMaxEffectRows = 256;
/// All effects together may cost about this many multiply-adds, but the first kAlwaysMeasured are measured in any case.
constexpr uint64_t kMaxEffectWork = uint64_t{1} << 29;
constexpr size_t kAlwaysMeasured = 64;

/// The values that one column is set to, as RowSample holds them, and the effect that gets their results.
struct Grid {
  uint32_t input = 0;
  std::vector<double> values;
  ColumnEffect effect;

  void add(double value, std::string text, bool is_number) {
    values.push_back(value);
    effect.points.push_back({std::move(text), is_number ? value : NAN});
  }
};

/// Takes a number's quantiles, from one tail to the other. Where those repeat, as for a column that is mostly zero, it
/// fills the places that are left with the quantiles of the other values.
void add_quantiles(ColumnType type, std::vector<double> sample, Grid& grid) {
  constexpr double kTail = 0.005;
  std::erase_if(sample, [](double value) { return std::isnan(value); });
  std::ranges::sort(sample);
  std::set<double> values;
  while (!sample.empty() && values.size() < kMaxGridValues) {
    const size_t steps = kMaxGridValues - values.size();
    for (size_t i = 0; i < steps; ++i) {
      const double place = steps == 1 ? 0.5 : static_cast<double>(i) / static_cast<double>(steps - 1);
      values.insert(
          sample[static_cast<size_t>(std::lerp(kTail, 1 - kTail, place) * static_cast<double>(sample.size()))]);
    }
    std::erase_if(sample, [&](double value) { return values.contains(value); });
  }
  for (const double value : values) {
    const bool is_fraction = type == ColumnType::kFloat && value != std::floor(value);
    grid.add(value, is_fraction ? formatted("{:.6g}", value) : spell_number(type, value), true);
  }
}

Grid grid_of(const Dataset& dataset, const Transforms& transforms, uint32_t input) {
  const Column& column = transforms.inputs[input];
  Grid grid{.input = input, .effect = {column.name, column.type == ColumnType::kTime}};
  const std::optional<size_t> source = find_column(dataset.table().schema(), column.name);
  if (!source || kind_of(column.type) == CellKind::kSparse) return grid;
  const std::vector<double> sample = sampled_values(dataset, column);
  if (std::ranges::count(transforms.numbers, input, &NumberFeature::input) > 0) {
    add_quantiles(column.type, sample, grid);
  } else {
    std::vector<ValueCount> counts = count_values(sample);
    std::ranges::stable_sort(counts, std::greater(), &ValueCount::rows);
    for (const auto [value, rows] : std::span(counts).first(std::min(counts.size(), kMaxGridValues))) {
      const std::string text = kind_of(column.type) == CellKind::kNumber
                                   ? spell_number(column.type, value)
                                   : std::string(dataset.summary().names[*source].find(static_cast<uint32_t>(value)));
      if (!text.empty()) grid.add(value, text, false);
    }
  }
  if (!grid.values.empty() && std::ranges::any_of(sample, [](double value) { return std::isnan(value); }))
    grid.add(kMissingNumber, "", false);
  return grid;
}

/// Averages a model's predictions over some rows, with one column's features replaced.
class EffectScorer {
 public:
  EffectScorer(const Model& model, const Features& sample)
      : model_(model),
        shape_(model.transforms.shape()),
        features_(features_by_input(model.transforms)),
        sample_(sample),
        scorer_(model),
        buffer_(shape_, sample.rows, 0),
        classes_(model.target.keys.size()) {
    for (size_t c = 0; c < shape_.dense; ++c) std::copy_n(sample.dense_column(c), sample.rows, rows().dense_column(c));
    for (size_t t = 0; t < shape_.tables.size(); ++t)
      std::copy_n(sample.slot_column(t), sample.rows, rows().slot_column(t));
    std::iota(classes_.begin(), classes_.end(), 0);
    std::ranges::stable_sort(classes_, std::greater(), [&](size_t k) { return model.target.shares[k]; });
    classes_.resize(std::min(classes_.size(), kMaxShownClasses));
    if (model.target.task == Task::kBinary) classes_ = {1};
  }

  /// Row i of `grid_rows` has the features of the grid's value i.
  void measure(Grid& grid, const Features& grid_rows) {
    const Features changed = rows();
    const auto for_own_columns = [&](const Features& source, const auto& write) {
      for (const uint32_t c : features_[grid.input].dense) write(source.dense_column(c), changed.dense_column(c));
      for (const uint32_t t : features_[grid.input].tables) write(source.slot_column(t), changed.slot_column(t));
    };
    grid.effect.outputs = output_names();
    for (size_t i = 0; i < grid.values.size(); ++i) {
      for_own_columns(grid_rows, [&](const auto* from, auto* to) { std::fill_n(to, changed.rows, from[i]); });
      grid.effect.points[i].means = mean_predictions(scorer_.score(changed));
    }
    for_own_columns(sample_, [&](const auto* from, auto* to) { std::copy_n(from, changed.rows, to); });
  }

 private:
  [[nodiscard]] Features rows() const { return buffer_.view(sample_.rows); }

  [[nodiscard]] std::vector<std::string> output_names() const {
    const Target& target = model_.target;
    if (target.task == Task::kBinary) return {"probability"};
    if (target.task == Task::kRanking) return {"score"};
    if (!target.quantiles.empty()) return model_.quantile_names();
    if (target.task == Task::kRegression) return {target.exposure.empty() ? "prediction" : "rate"};
    std::vector<std::string> names;
    for (const size_t k : classes_) names.push_back("probability_" + target.labels[k]);
    return names;
  }

  [[nodiscard]] std::vector<double> mean_predictions(const Outputs& margins) const {
    const InverseLink link(*model_.loss, model_.target);
    std::vector<double> probabilities(model_.target.keys.size());
    std::vector<double> means(classes_.empty() ? margins.count : classes_.size());
    for (size_t r = 0; r < sample_.rows; ++r) {
      if (!classes_.empty()) class_probabilities(margins, r, std::nullopt, probabilities);
      for (size_t k = 0; k < means.size(); ++k)
        means[k] += classes_.empty() ? link(margins[k][r]) : probabilities[classes_[k]];
    }
    for (double& mean : means) mean /= static_cast<double>(sample_.rows);
    return means;
  }

  const Model& model_;
  const FeatureShape shape_;
  const std::vector<InputFeatures> features_;
  const Features sample_;
  BlockScorer scorer_;
  FeatureBuffer buffer_;
  std::vector<size_t> classes_;  ///< The classes whose probabilities are shown.
};

/// Returns the inputs that have features, the most important first.
std::vector<uint32_t> inputs_by_importance(const Model& model) {
  const Schema& inputs = model.transforms.inputs;
  const std::map<std::string, double> shares(model.record.importance.begin(), model.record.importance.end());
  std::vector<uint32_t> order(inputs.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](uint32_t input) { return inputs[input].name == model.target.exposure; });
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t input) {
    const auto found = shares.find(inputs[input].name);
    return found != shares.end() ? found->second : 0;
  });
  return order;
}

}  // namespace

std::vector<ColumnEffect> measure_effects(Context& context, const Dataset& dataset, const Model& model,
                                          const Features& sample) {
  const uint64_t affordable_rows = kMaxEffectWork / kMaxGridValues / model.row_work();
  std::vector<uint32_t> order = inputs_by_importance(model);
  order.resize(std::min<uint64_t>(order.size(), std::max<uint64_t>(affordable_rows / kMinEffectRows, kAlwaysMeasured)));
  const size_t rows = std::min<uint64_t>(
      sample.rows,
      std::clamp<uint64_t>(affordable_rows / std::max<size_t>(order.size(), 1), kMinEffectRows, kMaxEffectRows));

  std::vector<Grid> grids(order.size());
  context.pool().for_each(grids.size(), context.pool().size(),
                          [&](size_t g, unsigned) { grids[g] = grid_of(dataset, model.transforms, order[g]); });
  std::erase_if(grids, [](const Grid& grid) { return grid.values.empty(); });
  std::map<size_t, std::vector<double>> values;
  for (const Grid& grid : grids) values[grid.input] = grid.values;
  const FeatureShape shape = model.transforms.shape();
  const FeatureBuffer buffer(shape, kMaxGridValues + 1, 0);
  const Features grid_rows = buffer.view(kMaxGridValues + 1);
  bind_values(model.transforms, [&](size_t input) { return values[input]; }, grid_rows);

  WorkerStates<EffectScorer> scorers(context, BlockScorer::bytes(model) + FeatureBuffer::bytes(shape, rows, 0),
                                     "describing the model",
                                     [&] { return EffectScorer(model, sample.slice(0, rows)); });
  scorers.for_each(grids.size(), [&](size_t g, EffectScorer& scorer) {
    context.check_cancelled();
    scorer.measure(grids[g], grid_rows);
  });
  std::vector<ColumnEffect> effects;
  for (Grid& grid : grids) effects.push_back(std::move(grid.effect));
  return effects;
}

}  // namespace headrace
