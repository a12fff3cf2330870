#include "train/score_rows.h"

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/drift.h"
#include "train/score_aggregate.h"

namespace headrace {
namespace {

std::string spell(const Dataset& dataset, size_t column, double key) {
  const ColumnType type = dataset.table().schema()[column].type;
  if (type == ColumnType::kTime && std::abs(key) < 1e11) return format_time(key);
  if (type != ColumnType::kString) return dataset.table().spell(column, key);
  const std::string_view name = dataset.summary().names[column].find(static_cast<uint32_t>(key));
  return name.empty() ? formatted("#{:08x}", static_cast<uint32_t>(key)) : std::string(name);
}

Scores scores_of(const ScoreAggregate::Group& group, const Target& target) {
  const bool is_sketched = target.task == Task::kBinary && !group.areas;
  Scores scores = group.metrics.finish(is_sketched ? areas_of(group.levels.walk())[0] : group.areas);
  if (group.ndcg) group.ndcg->add_to(scores);
  return scores;
}

const LossParts& parts_of(const ScoreAggregate::Group& group) { return group.ndcg ? group.ndcg->parts : group.parts; }

/// Adds each group's scores, sorted by the group's value, with the missing value last.
void add_groups(const Dataset& dataset, const Model& model, const std::string& name, const ScoreAggregate::State& state,
                ScoredRows& result) {
  check_group_count(state.groups.size(), name);
  const size_t column = find_column(dataset.table().schema(), name).value();
  const bool is_text = dataset.table().schema()[column].type == ColumnType::kString;
  std::multimap<std::pair<double, std::string>, std::pair<GroupScores, LossParts>> sorted;
  for (const auto& [bits, rows] : state.groups) {
    const auto key = std::bit_cast<double>(bits);
    GroupScores group{std::isnan(key) ? std::nullopt : std::optional(spell(dataset, column, key)),
                      scores_of(rows, model.target)};
    double order = is_text ? 0 : key;  // Texts all tie here, and so are sorted by their spelling.
    if (std::isnan(key)) order = INFINITY;
    sorted.emplace(std::pair(order, group.value.value_or("")), std::pair(group, parts_of(rows)));
  }
  for (auto& [key, group] : sorted) {
    result.groups.push_back(std::move(group.first));
    result.group_parts.push_back(std::move(group.second));
  }
}

}  // namespace

ScoredRows score_rows(Executor& executor, const Model& model, const ScoreRequest& request) {
  Context& context = executor.context();
  const Dataset& dataset = executor.dataset();
  const uint64_t total = rows_to_score(dataset, request.training);
  if (total == 0) return {};
  ScoreAggregate::State state = executor.aggregate(ScoreAggregate{SentModel(model), request});
  ScoredRows result{scores_of(state.all, model.target)};
  if (model.target.is_supervised()) {
    constexpr size_t kMinPeriods = 8;
    state.by_row.finish(result.scores);
    if (state.by_period.parts_with_rows() >= kMinPeriods) state.by_period.finish(result.scores);
    const std::optional<NdcgSums>& ndcg = state.all.ndcg;
    result.mean_loss = ndcg ? 1 - ndcg->mean() : state.all.metrics.loss().mean_loss();
    const bool is_no_better = ndcg ? ndcg->groups >= 30 && !ndcg->beats_chance()
                                   : result.scores.rows >= 30 && !state.all.metrics.loss().beats_constant();
    if (request.warns && ndcg && ndcg->groups == 0)
      context.warn("no_relevant_rows", "no test row has a label above 0, so there is no NDCG");
    if (!request.by.empty()) add_groups(dataset, model, request.by, state, result);
    result.loses_to_constant = !ndcg && state.all.metrics.loss().loses_to_constant();
    result.parts = parts_of(state.all);
    result.parts_by_period = state.parts_by_period;
    state.predictions.finish();
    result.predictions = state.predictions.column(0);
    if (request.warns && is_no_better) {
      context.warn(
          "no_better_than_baseline",
          "on the test rows, the model is no better than the constant baseline. The columns may say nothing of "
          "the target, or the test rows may differ in kind.");
    }
  }
  // Each fingerprint stands for many training rows. A single match could be a coincidence.
  const auto found = static_cast<double>(state.found_fingerprints.size());
  const double seen_rows =
      found * static_cast<double>(model.record.rows) / static_cast<double>(model.record.row_fingerprints.size());
  result.has_training_rows = found >= 2 && seen_rows >= 0.1 * static_cast<double>(total);
  return result;
}

void check_test_rows_for_drift(Context& context, const Dataset& dataset, const Model& model,
                               std::vector<double> predictions) {
  const NewRows rows{dataset.table().schema(), dataset.summary().test_sample, std::move(predictions)};
  warn_of_drift(context, find_drift(model.profile, rows), "the test rows");
}

}  // namespace headrace
