// Turns margins into predictions.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "loss/loss.h"

namespace headrace {

/// Turns one row's margins into the probability of each class, and returns the answer: the likeliest class or, given a
/// binary `threshold`, the positive one where its probability reaches that.
inline size_t class_probabilities(const Outputs& margins, size_t row, std::optional<double> threshold,
                                  std::span<double> probabilities) {
  if (margins.count == 1) {
    const double odds = std::exp(std::clamp<double>(margins[0][row], -700, 700));
    probabilities[0] = 1 / (1 + odds);
    probabilities[1] = odds / (1 + odds);
    return (threshold ? probabilities[1] >= *threshold : probabilities[1] > 0.5) ? 1 : 0;
  }
  size_t best = 0;
  for (size_t k = 1; k < margins.count; ++k) best = margins[k][row] > margins[best][row] ? k : best;
  double sum = 0;
  for (size_t k = 0; k < margins.count; ++k)
    sum += probabilities[k] = std::exp(double{margins[k][row]} - margins[best][row]);
  for (double& probability : probabilities) probability /= sum;
  return best;
}

/// Returns the margin that predicts zero, for a target that is floored.
inline float floor_margin(const Target& target) { return static_cast<float>(-target.mean / target.scale); }

/// Returns the highest margin that predicts zero.
inline float nearly_zero_margin(const Target& target) {
  return static_cast<float>((target.nearly_zero - target.mean) / target.scale);
}

/// Sorts each row's quantiles, so that they never cross, and applies any floor. Both keep a monotone model monotone.
inline void settle_margins(const Target& target, const Outputs& margins, size_t rows) {
  for (size_t last = 1; last < target.quantiles.size(); ++last) {
    for (size_t r = 0; r < rows; ++r) {
      for (size_t k = last; k > 0 && margins[k][r] < margins[k - 1][r]; --k)
        std::swap(margins[k][r], margins[k - 1][r]);
    }
  }
  if (!target.is_floored) return;
  const float floor = floor_margin(target);
  const float nearly_zero = nearly_zero_margin(target);
  for (size_t k = 0; k < margins.count; ++k) {
    for (float& margin : std::span(margins[k], rows)) margin = margin <= nearly_zero ? floor : margin;
  }
}

/// Turns the margins of a regression into the target's units. With an exposure, the results are rates.
class InverseLink {
 public:
  InverseLink(const Loss& loss, const Target& target)
      : is_log_(loss.has_log_link()),
        offset_(target.mean),
        scale_(target.scale),
        floor_(target.is_floored ? std::optional(nearly_zero_margin(target)) : std::nullopt) {}

  [[nodiscard]] double operator()(float margin) const {
    if (is_log_) return scale_ * std::exp(double{margin});
    return floor_ && margin <= *floor_ ? 0 : offset_ + scale_ * margin;
  }

  /// A coded margin, times `unit()` and plus `origin()`, is the margin that users know: the prediction or its
  /// logarithm.
  [[nodiscard]] double unit() const { return is_log_ ? 1 : scale_; }
  [[nodiscard]] double origin() const { return is_log_ ? std::log(scale_) : offset_; }

 private:
  bool is_log_;
  double offset_;
  double scale_;
  std::optional<float> floor_;
};

}  // namespace headrace
