// The AdaGrad steps of a linear model: their rates, the sizes of their batches, and the step itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include "learners/linear/dealt_gradients.h"

namespace headrace {

/// AdaGrad starts as if it had seen this much squared gradient, which damps a rare value's first steps.
inline constexpr float kAdagradPrior = 6;

/// Returns the share by which a term's steps have shrunk when training ends, which settles their noise. A large table's
/// rare values are still learning then, so their steps shrink less.
constexpr float adagrad_decay(const Term& term) { return is_small(term) ? 0.9F : 0.6F; }

/// Returns `rate` times the usual first rate for this kind of term.
[[nodiscard]] float scaled_for_term(float rate, const LinearLayout& layout, const Term& term);
/// Returns a term's rate once the share `progress` of training is done.
[[nodiscard]] inline float adagrad_rate(const LinearLayout& layout, const Term& term, float progress) {
  return scaled_for_term(1 - progress * adagrad_decay(term), layout, term);
}
/// Returns the size of the batch that follows `rows_seen` rows. Early steps are large, so early batches must be small.
[[nodiscard]] size_t adagrad_batch_rows(uint64_t rows_seen);
/// Returns the weight, or 0 if its sign is against `direction`.
constexpr float within_direction(float weight, int8_t direction) {
  return weight * static_cast<float>(direction) < 0 ? 0 : weight;
}
/// Applies `Problem::directions` to a term's weights for one output.
void keep_directions(std::span<const int8_t> directions, const Term& term, Weight* weights);
/// Applies them to all of a model's weights.
void keep_directions(std::span<const int8_t> directions, const LinearLayout& layout, std::span<float> weights);
/// Steps a term's weights for one output. `rows_after` rows follow the batch in memory, and may be prefetched for.
void adagrad_step(const TermGradients& gradients, float rate, float prior, size_t rows_after, Weight* weights);

}  // namespace headrace
