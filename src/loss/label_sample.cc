#include "loss/label_sample.h"
#include <algorithm>
#include <cmath>

namespace headrace {

double value_at_weight(std::span<const std::pair<double, double>> sorted, double weight) {
  for (const auto& [value, own_weight] : sorted) {
    weight -= own_weight;
    if (weight <= 0) return value;
  }
  return sorted.back().first;
}

double LabelSample::quantile(double level) const {
  double weight_below = 0;
  for (const auto& [label, weight] : sorted) weight_below += level * weight;
  return value_at_weight(sorted, weight_below);
}

double LabelSample::robust_spread() const {
  constexpr size_t kClippedOneIn = 10;
  const double median = quantile(0.5);
  std::vector<double> distances;
  for (const auto& [label, weight] : sorted) {
    if (label != median) distances.push_back(std::abs(label - median));
  }
  if (distances.empty()) return moments.deviation() > 0 ? moments.deviation() : 1;
  std::ranges::sort(distances);
  const double limit = distances[distances.size() - 1 - distances.size() / kClippedOneIn];
  for (double& distance : distances) distance = std::min(distance, limit);
  return Moments::of(distances).mean;
}

double LabelSample::share_of_zeros() const {
  const auto zeros = std::ranges::count(sorted, 0.0, &std::pair<double, double>::first);
  return static_cast<double>(zeros) / static_cast<double>(sorted.size() + 1);
}

}  // namespace headrace
