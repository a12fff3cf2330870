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

}  // namespace headrace
