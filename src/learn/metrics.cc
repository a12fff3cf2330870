#include "learn/metrics.h"

#include "learn/link.h"

namespace headrace {

ScoreSums ScoreSums::of(const Target& target, const Features& rows, const Outputs& margins) {
  ScoreSums sums;
  const size_t commonest = std::ranges::max_element(target.shares) - target.shares.begin();
  std::vector<double> surprises;
  for (const double share : target.shares) surprises.push_back(-std::log(share));
  std::vector<double> probabilities(target.keys.size());
  for (size_t r = 0; r < rows.rows; ++r) {
    const double label = rows.labels[r];
    const double weight = rows.weights[r];
    if (std::isnan(label)) continue;
    ++sums.rows;
    sums.weight += weight;
    if (target.task == Task::kRegression) {
      const double error = (margins[0][r] - label) * target.scale;
      const double baseline_error = label * target.scale;
      sums.loss += weight * error * error;
      sums.merit += weight * std::abs(error);
      sums.baseline_loss += weight * baseline_error * baseline_error;
      sums.baseline_merit += weight * std::abs(baseline_error);
      sums.label.merge({weight, baseline_error, 0});
      continue;
    }
    const auto truth = static_cast<size_t>(label);
    const size_t answer = class_probabilities(margins, r, probabilities);
    sums.loss -= weight * std::log(std::max(probabilities[truth], 1e-16));
    sums.merit += answer == truth ? weight : 0;
    sums.baseline_loss += weight * surprises[truth];
    sums.baseline_merit += commonest == truth ? weight : 0;
    sums.label.merge({weight, label, 0});
  }
  return sums;
}

void ScoreSums::merge(const ScoreSums& other) {
  rows += other.rows;
  weight += other.weight;
  loss += other.loss;
  baseline_loss += other.baseline_loss;
  merit += other.merit;
  baseline_merit += other.baseline_merit;
  label.merge(other.label);
}

Scores make_scores(const Target& target, const ScoreSums& sums, std::optional<Ranking>& ranking) {
  Scores scores{sums.rows, {}, {}};
  const auto add = [&](const char* name, double model, double baseline) {
    if (!std::isfinite(model)) return;
    scores.metrics.emplace_back(name, model);
    scores.baseline.emplace_back(name, baseline);
  };
  if (target.task == Task::kRegression) {
    add("rmse", std::sqrt(sums.loss / sums.weight), std::sqrt(sums.baseline_loss / sums.weight));
    add("mae", sums.merit / sums.weight, sums.baseline_merit / sums.weight);
    add("r2", 1 - sums.loss / sums.label.squares, 1 - sums.baseline_loss / sums.label.squares);
    return scores;
  }
  if (ranking) {
    const Ranking::Areas areas = ranking->areas();
    add("auc", areas.roc, 0.5);
    add("pr_auc", areas.precision_recall, sums.label.mean);
  }
  add("log_loss", sums.loss / sums.weight, sums.baseline_loss / sums.weight);
  add("accuracy", sums.merit / sums.weight, sums.baseline_merit / sums.weight);
  return scores;
}

}  // namespace headrace
