#include "metrics/paired_losses.h"

#include <algorithm>
#include <cmath>

#include "metrics/error_bars.h"

namespace headrace {

void LossParts::add(uint64_t hash, double weight, double loss) {
  weights_.resize(kParts);
  losses_.resize(kParts);
  const size_t part = mix64(hash) % kParts;
  weights_[part] += weight;
  losses_[part] += weight * loss;
}

void LossParts::merge(const LossParts& other) {
  if (weights_.empty()) {
    *this = other;
    return;
  }
  for (size_t part = 0; part < other.weights_.size(); ++part) {
    weights_.at(part) += other.weights_[part];
    losses_.at(part) += other.losses_.at(part);
  }
}

size_t LossParts::parts_with_rows() const {
  return std::ranges::count_if(weights_, [](double weight) { return weight > 0; });
}

double LossParts::mean_without(size_t left_out) const {
  double weight = 0;
  double loss = 0;
  for (size_t part = 0; part < weights_.size(); ++part) {
    if (part == left_out) continue;
    weight += weights_[part];
    loss += losses_[part];
  }
  return loss / weight;
}

Difference paired_difference(const LossParts& old_parts, const LossParts& new_parts, const ScoreScale& scale) {
  std::vector<double> differences;
  for (size_t part = 0; part < LossParts::kParts; ++part) {
    if (new_parts.has_rows(part))
      differences.push_back(scale(new_parts.mean_without(part)) - scale(old_parts.mean_without(part)));
  }
  const size_t count = differences.size();
  double bar = INFINITY;
  if (count >= 2) {
    const double share_kept = static_cast<double>(count - 1) / static_cast<double>(count);
    bar = error_bar(std::sqrt(share_kept * Moments::of(differences).squares), count);
  }
  return difference_of(scale(old_parts.mean_without(SIZE_MAX)), scale(new_parts.mean_without(SIZE_MAX)), bar);
}

Difference difference_of(double old_loss, double new_loss, double error_bar) {
  // Enough rows would tell any two models apart, even two that differ only by their seed.
  constexpr double kNegligibleShare = 0.001;
  const double value = new_loss - old_loss;
  Difference difference{old_loss, new_loss, value - error_bar, value + error_bar};
  if (std::abs(value) > std::max(error_bar, kNegligibleShare * std::abs(old_loss)))
    difference.verdict = value > 0 ? Verdict::kWorse : Verdict::kBetter;
  if (std::isfinite(old_loss) && !std::isfinite(new_loss)) difference.verdict = Verdict::kWorse;
  return difference;
}

}  // namespace headrace
