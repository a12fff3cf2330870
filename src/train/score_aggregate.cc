#include "train/score_aggregate.h"

#include <numeric>

#include "base/text.h"
#include "kernels/kernels.h"
#include "train/evaluation.h"

namespace headrace {
namespace {

using State = ScoreAggregate::State;

constexpr size_t kMaxGroups = 1000;
constexpr uint64_t kLevelsOfAll = 1U << 17;
constexpr uint64_t kLevelsOfAGroup = 1U << 11;

/// Profiles the scored rows, and looks for sampled training rows among them.
class Inspection {
 public:
  Inspection(const Kernels& kernels, const ScoreAggregate& fold, size_t window_rows, State& state)
      : kernels_(kernels),
        shape_(fold.model->transforms.shape()),
        known_(fold.model->record.row_fingerprints),
        share_(fold.request.warns ? std::max<uint64_t>(fold.total_rows >> 16, 1) : 0),
        prints_(fold.request.seeks_training_rows && !known_.empty() ? window_rows : 0),
        state_(state) {
    state.profile = FeatureProfile(shape_);
  }

  /// Thread-safe.
  void visit(const Features& part, size_t first) {
    if (!prints_.empty()) fingerprint_rows(kernels_, shape_, part, &prints_[first]);
  }
  void add(const Features& window) {
    state_.rows += window.rows;
    for (size_t first = 0; share_ > 0 && first < window.rows; first += 64 * share_)
      state_.profile.add(window.slice(first, std::min<size_t>(64, window.rows - first)));
    for (size_t r = 0; r < window.rows && !prints_.empty(); ++r) {
      if (prints_[r] <= known_.back() && std::ranges::binary_search(known_, prints_[r]))
        state_.found_fingerprints[prints_[r]] = true;
    }
  }

 private:
  const Kernels& kernels_;
  const FeatureShape shape_;
  const std::vector<uint64_t>& known_;
  const uint64_t share_;  ///< One row in this many is profiled, or none.
  std::vector<uint64_t> prints_;
  State& state_;
};

/// `groups` are in the order of the ranking's.
void take_ranking(SortedScores& ranking, const std::vector<ScoreAggregate::Group*>& groups, bool is_partial) {
  if (is_partial) {
    ranking.descent()([&](const ScoreLevel& level) { groups[level.group]->levels.add(level); });
    return;
  }
  const std::vector<Areas> areas = areas_of(ranking.descent(), groups.size());
  for (size_t g = 0; g < groups.size(); ++g) groups[g]->areas = areas[g];
}

void score_predictions(Context& context, const ScoreAggregate& fold, uint64_t rows, Evaluation& evaluation,
                       Inspection& inspection, State& state) {
  const Model& model = *fold.model;
  const std::string& by = fold.request.by;
  std::optional<SortedScores> ranking;
  std::optional<SortedScores> group_ranking;
  if (model.target.task == Task::kBinary) ranking.emplace(context, rows);
  if (ranking && !by.empty()) group_ranking.emplace(context, rows, true);
  state.all = {ScoreSums(model.target, model.threshold, true), {}, {kLevelsOfAll}};
  std::map<uint64_t, size_t> places;
  std::vector<ScoreAggregate::Group*> groups;
  const auto add_to_group = [&](const Features& window, size_t row, const RowScore& score) {
    const size_t low = model.transforms.categories.size();
    const auto [place, is_new] = places.try_emplace(
        uint64_t{window.slot_column(low + 1)[row]} << 32 | window.slot_column(low)[row], groups.size());
    if (is_new) {
      groups.push_back(
          &(state.groups[place->first] = {ScoreSums(model.target, model.threshold, false), {}, {kLevelsOfAGroup}}));
      check_group_count(groups.size(), by);
    }
    groups[place->second]->sums.add(window.labels[row], window.weights[row], score);
    if (group_ranking) group_ranking->add(score.margin, window.labels[row] == 1, window.weights[row], place->second);
  };
  std::vector<RowScore> scores(evaluation.window_rows());
  evaluation.run(
      fold.request.training,
      [&](const Features& part, size_t first, const Outputs& margins) {
        score_each(model.target, model.threshold, part, margins, &scores[first]);
        inspection.visit(part, first);
      },
      [&](const Features& window) {
        inspection.add(window);
        for (size_t r = 0; r < window.rows; ++r) {
          if (std::isnan(window.labels[r])) continue;
          state.all.sums.add(window.labels[r], window.weights[r], scores[r]);
          if (ranking) ranking->add(scores[r].margin, window.labels[r] == 1, window.weights[r]);
          if (!by.empty()) add_to_group(window, r, scores[r]);
        }
      });
  context.timed("score", [&] {
    if (ranking) take_ranking(*ranking, {&state.all}, fold.is_partial);
    if (group_ranking) take_ranking(*group_ranking, groups, fold.is_partial);
  });
}

std::vector<double> sum_geometry(const ScoreAggregate& fold, Evaluation& evaluation, Inspection& inspection) {
  const bool is_kmeans = fold.model->learned.kind == ModelKind::kKmeans;
  const size_t count = fold.model->learned.sizes.at(0);
  return evaluation.sum(
      fold.request.training, count + 2,
      [&](const Features& rows, size_t first, const Outputs& outputs, std::span<double> part) {
        const auto weighted = [&](const float* values, auto term) {
          return std::transform_reduce(values, values + rows.rows, rows.weights, 0.0, std::plus(), term);
        };
        part[count + 1] = weighted(outputs[outputs.count - 1], std::multiplies<double>());
        if (is_kmeans) part[count] = weighted(outputs[1], std::multiplies<double>());
        for (size_t r = 0; is_kmeans && r < rows.rows; ++r) part[static_cast<size_t>(outputs[0][r])] += rows.weights[r];
        for (size_t k = 0; !is_kmeans && k < count; ++k)
          part[k] = weighted(outputs[k], [](double x, double weight) { return weight * x * x; });
        inspection.visit(rows, first);
      },
      [&](const Features& window) { inspection.add(window); });
}

}  // namespace

uint64_t rows_to_score(const Dataset& dataset, std::optional<TrainingRows> training) {
  const RowCounts& rows = dataset.totals().rows;
  return training ? Scan::rows_in({.rows = *training}, false, rows) : rows.of(Side::kTest);
}

void check_group_count(size_t count, const std::string& column) {
  if (count <= kMaxGroups) return;
  throw Error(ErrorKind::kUsage, "too_many_groups",
              formatted("--by: {} has more than {} values", quote(column), format_count(kMaxGroups)),
              "Name a column with fewer, or make one with --sql.");
}

void ScoreAggregate::State::merge(const State& other) {
  all.merge(other.all);
  for (const auto& [key, group] : other.groups) {
    if (const auto [place, is_new] = groups.try_emplace(key, group); !is_new) place->second.merge(group);
  }
  geometry.merge(other.geometry);
  rows += other.rows;
  profile.merge(other.profile);
  found_fingerprints.insert(other.found_fingerprints.begin(), other.found_fingerprints.end());
}

ScoreAggregate::State ScoreAggregate::run(Context& context, Dataset& dataset) const {
  State state;
  Evaluation evaluation(context, dataset, *model, request);
  Inspection inspection(vector_kernels(), *this, evaluation.window_rows(), state);
  if (model->target.is_supervised()) {
    score_predictions(context, *this, rows_to_score(dataset, request.training), evaluation, inspection, state);
  } else {
    state.geometry = {sum_geometry(*this, evaluation, inspection)};
  }
  return state;
}

}  // namespace headrace
