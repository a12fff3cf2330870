#include "train/thresholds.h"

#include <numeric>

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
  evaluation.merge_parts(TrainingRows::kValidation, total, sum_probabilities, [](const Features&) {});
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
  std::array<double, 2> totals{};
  walk([&](const ScoreLevel& level) { totals = {totals[0] + level.negative, totals[1] + level.positive}; });

  double best = -INFINITY;
  double best_precision = 0;
  std::optional<float> lowest;  // The lowest margin that is called positive.
  std::optional<float> next;    // The one below it.
  double positive = 0;
  double called = 0;
  walk([&](const ScoreLevel& level) {
    if (lowest && !next) next = level.score;
    positive += level.positive;
    called += level.positive + level.negative;
    best_precision = std::max(best_precision, positive / called);
    const double merit = goal.kind == Kind::kPrecision ? (positive >= goal.value * called ? positive : -INFINITY)
                         : goal.kind == Kind::kRecall  ? (positive >= goal.value * totals[1] ? -called : -INFINITY)
                         : goal.kind == Kind::kTop     ? -std::abs(called - goal.value * (totals[0] + totals[1]))
                                                       : positive / (called + totals[1]);
    if (merit <= best) return;
    std::tie(best, lowest, next) = std::tuple(merit, level.score, std::nullopt);
  });
  if (!lowest || (totals[1] == 0 && goal.kind != Kind::kTop)) {
    throw Error(
        ErrorKind::kData, "unreachable_threshold",
        totals[1] == 0
            ? "[--threshold]: no validation row is positive"_msg
            : formatted("[--threshold]: on the validation rows, the precision never passes {:.3f}"_msg, best_precision),
        "Ask for less, or give a probability, such as [--threshold 0.3]."_msg);
  }
  return probability_of((double{*lowest} + next.value_or(*lowest - 1)) / 2);
}

}  // namespace headrace
