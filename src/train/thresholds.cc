#include "train/thresholds.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <vector>

#include "base/text.h"
#include "loss/link.h"
#include "train/evaluation.h"

namespace headrace {
namespace {

double probability_of(double margin) { return 1 / (1 + std::exp(-margin)); }

void rank_validation_rows(Context& context, Dataset& dataset, const Model& model,
                          std::optional<SortedScores>& storage) {
  Evaluation evaluation(context, dataset, model, {});
  SortedScores& ranking = storage.emplace(context, dataset.totals().rows.of(Side::kValidation));
  std::vector<float> margins(evaluation.window_rows());
  evaluation.run(
      TrainingRows::kValidation,
      [&](const Features& rows, size_t first, const Outputs& outputs) {
        std::copy_n(outputs[0], rows.rows, &margins[first]);
      },
      [&](const Features& window) {
        for (size_t r = 0; r < window.rows; ++r) ranking.add(margins[r], window.labels[r] == 1, window.weights[r]);
      });
}

/// Returns how well a threshold meets the goal, where higher is better, or -infinity if it misses the goal. `called` is
/// the weight of the rows that it calls positive, and `true_positive` is the weight of the positive rows among those.
double threshold_merit(const ThresholdGoal& goal, double true_positive, double called, const ScoreLevel& totals) {
  using Kind = ThresholdGoal::Kind;
  if (goal.kind == Kind::kPrecision) return true_positive >= goal.value * called ? true_positive : -INFINITY;
  if (goal.kind == Kind::kRecall) return true_positive >= goal.value * totals.positive ? -called : -INFINITY;
  if (goal.kind == Kind::kTop) return -std::abs(called - goal.value * (totals.negative + totals.positive));
  return true_positive / (called + totals.positive);  // This is half the F1 score.
}

}  // namespace

LevelSketch ValidationLevels::run(Context& context, Dataset& dataset) const {
  std::optional<SortedScores> ranking;
  rank_validation_rows(context, dataset, *model, ranking);
  LevelSketch sketch{1U << 17};
  ranking.value().walk()([&](const ScoreLevel& level) { sketch.add(level); });
  return sketch;
}

Sums ProbabilitySums::run(Context& context, Dataset& dataset) const {
  Evaluation evaluation(context, dataset, *model, {});
  const size_t classes = model->target.keys.size();
  const auto sum_probabilities = [&](const Features& rows, size_t, const Outputs& margins) {
    Sums sums{std::vector<double>(classes)};
    std::vector<double> probabilities(classes);
    for (size_t r = 0; r < rows.rows; ++r) {
      class_probabilities(margins, r, std::nullopt, probabilities);
      for (size_t k = 0; k < classes; ++k) sums.values[k] += rows.weights[r] * probabilities[k];
    }
    return sums;
  };
  Sums total{std::vector<double>(classes)};
  evaluation.merge_parts(TrainingRows::kValidation, total, sum_probabilities);
  return total;
}

std::vector<double> mean_probabilities(Executor& executor, const Model& model) {
  std::vector<double> means = executor.aggregate(ProbabilitySums{SentModel(model)}).values;
  const double total = std::accumulate(means.begin(), means.end(), 0.0);
  for (double& mean : means) mean /= total;
  return means;
}

double choose_threshold(Executor& executor, const Model& model, const ThresholdGoal& goal) {
  using Kind = ThresholdGoal::Kind;
  if (goal.kind == Kind::kGiven) return goal.value;
  std::optional<SortedScores> ranking;
  LevelSketch sketch;
  if (executor.can_sort_rows()) {
    rank_validation_rows(executor.context(), executor.dataset(), model, ranking);
  } else {
    sketch = executor.aggregate(ValidationLevels{SentModel(model)});
  }
  const ScoreWalk walk = ranking ? ranking->walk() : sketch.walk();
  ScoreLevel totals;
  walk([&](const ScoreLevel& level) {
    totals.negative += level.negative;
    totals.positive += level.positive;
  });

  double best = -INFINITY;
  double best_precision = 0;
  std::optional<float> lowest;  // The lowest margin that is called positive.
  std::optional<float> next;    // The highest margin below `lowest`.
  double positive = 0;
  double called = 0;
  walk([&](const ScoreLevel& level) {
    if (lowest && !next) next = level.score;
    positive += level.positive;
    called += level.positive + level.negative;
    best_precision = std::max(best_precision, positive / called);
    const double merit = threshold_merit(goal, positive, called, totals);
    if (merit <= best) return;
    best = merit;
    lowest = level.score;
    next.reset();
  });
  const bool has_no_positives = totals.positive == 0;
  if (!lowest || (has_no_positives && goal.kind != Kind::kTop)) {
    throw Error(
        ErrorKind::kData, "unreachable_threshold",
        has_no_positives
            ? "[--threshold]: no validation row is positive"_msg
            : formatted("[--threshold]: on the validation rows, the precision never passes {:.3f}"_msg, best_precision),
        "Ask for less, or give a probability, such as [--threshold 0.3]."_msg);
  }
  return probability_of((double{*lowest} + next.value_or(*lowest - 1)) / 2);
}

}  // namespace headrace
