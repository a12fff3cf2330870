#include "learners/linear/linear_steps.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace headrace {
namespace {

constexpr float kDenseRate = 0.3F;
constexpr float kSmallTableRate = 0.15F;
constexpr float kLargeTableRate = 0.1F;
constexpr float kSparseRate = 0.12F;
/// A batch has this many rows for each square root of the rows seen: the fewest at first, and the most once steps are
/// so short that they cannot overshoot. Larger batches keep more threads busy.
constexpr double kMinBatchGrowth = 2;
constexpr double kMaxBatchGrowth = 4;
constexpr double kRootOfRowsPerGrowth = 512;
/// A table of at most this many weights stays in the CPU's cache.
constexpr size_t kCachedWeights = 8192;

}  // namespace

float scaled_for_term(float rate, const LinearLayout& layout, const Term& term) {
  if (term.kind == Term::Kind::kBias) return rate * kDenseRate;
  // Every dense weight moves at every step, so the more there are, the less each may.
  if (term.kind == Term::Kind::kDense)
    return rate * kDenseRate * std::min(1.0F, 4 / std::sqrt(static_cast<float>(layout.shape().dense)));
  if (term.kind == Term::Kind::kTable) return rate * (is_small(term) ? kSmallTableRate : kLargeTableRate);
  return rate * (term.kind == Term::Kind::kSparse ? kSparseRate : kLargeTableRate);
}

size_t adagrad_batch_rows(uint64_t rows_seen) {
  const double root = std::sqrt(static_cast<double>(rows_seen));
  const double growth = std::clamp(root / kRootOfRowsPerGrowth, kMinBatchGrowth, kMaxBatchGrowth);
  return (static_cast<size_t>(growth * root) / 16 + 1) * 16;
}

void keep_directions(std::span<const int8_t> directions, const Term& term, Weight* weights) {
  if (directions.empty() || term.kind != Term::Kind::kDense) return;
  for (size_t i = 0; i < term.size; ++i)
    weights[i].value = within_direction(weights[i].value, directions[term.index + i]);
}

void keep_directions(std::span<const int8_t> directions, const LinearLayout& layout, std::span<float> weights) {
  for (size_t k = 0; k < layout.outputs(); ++k) {
    for (size_t c = 0; c < directions.size(); ++c) {
      float& weight = weights[layout.dense_weight(c, k)];
      weight = within_direction(weight, directions[c]);
    }
  }
}

void adagrad_step(const TermGradients& gradients, float rate, float prior, size_t rows_after, Weight* weights) {
  const Term& term = gradients.term;
  const Features& batch = gradients.batch;
  if (is_small(term)) {
    // Squaring the batch's summed gradient, not each row's, damps any swing that frozen margins set off.
    std::array<float, kSmallTermSize> sums;
    sum_gradients(vector_kernels(), term, batch, gradients.derivatives, sums.data());
    for (size_t i = 0; i < term.size; ++i) weights[i].descend(sums[i], sums[i] * sums[i], rate, prior);
  } else if (term.kind == Term::Kind::kTable) {
    const size_t upcoming = term.size > kCachedWeights ? rows_after : 0;
    vector_kernels().table_update(batch.slot_column(term.index), batch.rows, upcoming, gradients.derivatives, rate,
                                  prior, weights);
  } else {
    gradients.for_each_list([&](const SlotAmounts& list) {
      vector_kernels().table_update(list.slots, list.size, 0, list.amounts, rate, prior, weights);
    });
  }
}

}  // namespace headrace
