#include "train/balance.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "train/thresholds.h"

namespace headrace {
namespace {

/// Resampling keeps at least this many rows of a class.
constexpr double kMinResampledRows = 1000;

/// Multiplies each class's odds by its factor to the power of `sign`.
void scale_odds(Model& model, const std::vector<double>& factors, double sign) {
  std::vector<float> shifts;
  for (const double factor : factors) shifts.push_back(static_cast<float>(sign * std::log(factor)));
  if (model.target.task == Task::kBinary) shifts = {shifts[1] - shifts[0]};
  model.shift_margins(shifts);
}

}  // namespace

ClassBalance::ClassBalance(Balance method, const Dataset& dataset, const Target& target)
    : method_(method), target_(target), factors_(target.keys.size(), 1) {
  if (method == Balance::kNone) return;
  const LabelCoder coder(target);
  const auto& counts = dataset.summary().training.labels.labels;
  double rarest_rows = INFINITY;
  for (const auto& [label, count] : counts) rarest_rows = std::min(rarest_rows, static_cast<double>(count.rows));
  for (const auto& [label, count] : counts) {
    double& factor = factors_.at(static_cast<size_t>(coder.code(label)));
    if (method == Balance::kWeights) {
      factor = dataset.totals().label.weight / count.weight / static_cast<double>(counts.size());
    } else {
      factor = std::min(1.0, std::max(rarest_rows, kMinResampledRows) / static_cast<double>(count.rows));
      if (factor < 1) kept_shares_[stratum_of(label)] = factor;
    }
  }
}

std::vector<float> ClassBalance::class_weights() const {
  if (method_ != Balance::kWeights) return {};
  return {factors_.begin(), factors_.end()};
}

Target ClassBalance::balanced_target() const {
  Target target = target_;
  if (method_ == Balance::kNone) return target;
  const double total = std::inner_product(factors_.begin(), factors_.end(), target.shares.begin(), 0.0);
  for (size_t k = 0; k < factors_.size(); ++k) target.shares[k] *= factors_[k] / total;
  return target;
}

void ClassBalance::shift(Model& model, double sign) const {
  if (method_ != Balance::kNone) scale_odds(model, factors_, sign);
}

void match_class_shares(Executor& executor, Model& model) {
  constexpr int kMaxAttempts = 8;
  constexpr double kTolerance = 0.02;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const std::vector<double> means = mean_probabilities(executor, model);
    std::vector<double> factors;
    for (size_t k = 0; k < means.size(); ++k)
      factors.push_back(std::clamp(model.target.shares[k] / means[k], 1e-3, 1e3));
    if (std::ranges::all_of(factors, [](double factor) { return std::abs(factor - 1) < kTolerance; })) return;
    scale_odds(model, factors, 1);
  }
}

}  // namespace headrace
