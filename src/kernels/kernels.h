#pragma once

#include <cstddef>
#include <cstdint>

#include "data/block.h"
#include "kernels/steps.h"

namespace headrace {

struct NumberRange {
  double min = INFINITY;
  double max = -INFINITY;
  size_t missing = 0;
  bool whole = true;       ///< Every value is an integer.
  bool fits_float = true;  ///< Every value is a float32.
};

struct Sifted {
  size_t kept = 0;
  size_t missing = 0;
};

/// With v = clamp((x - origin) * unit, low, high), the linear term is v - shift, and the log_scaled term is
/// sign(v) * log(1 + |v| * knee) * log_scaled_unit - log_scaled_shift. Both are 0 where x is missing.
struct NumberScale {
  double origin = 0;
  double unit = 1;
  float low = 0;
  float high = 0;
  float shift = 0;
  float knee = 0;  ///< 0 if the column has no log_scaled term.
  float log_scaled_unit = 0;
  float log_scaled_shift = 0;

  [[nodiscard]] HEADRACE_ANYWHERE float clipped(double x) const {
    return static_cast<float>(std::clamp<double>((x - origin) * unit, low, high));
  }
  [[nodiscard]] HEADRACE_ANYWHERE float log_scaled(float v) const {
    return std::copysign(std::log(1 + std::abs(v) * knee), v) * log_scaled_unit - log_scaled_shift;
  }
  void fields(auto& archive) { archive(origin, unit, low, high, shift, knee, log_scaled_unit, log_scaled_shift); }
};

inline constexpr uint32_t kMissingSlot = 0;
inline constexpr uint32_t kUnknownSlot = 1;
inline constexpr uint32_t kFirstKnownSlot = 2;

/// Hashes that differ only in `ignored_bits` get the same slot.
HEADRACE_ANYWHERE inline uint32_t hashed_slot(uint32_t hash, uint32_t slots, uint32_t ignored_bits) {
  return hash == kMissingCategory ? kMissingSlot : 1 + reduce(hash | ignored_bits, slots - 1);
}

/// A minimal perfect hash: category h, if it is known, is `keys[place(h)]`.
struct VocabularyView {
  static constexpr uint32_t kMultiplier = 0x9e3779b1U;

  const uint32_t* keys;
  uint32_t size;
  const uint32_t* seeds;
  uint32_t buckets;
  uint32_t ignored_bits = 0;  ///< They are set in every key, and `slot` sets them in the hash that it looks up.

  [[nodiscard]] HEADRACE_ANYWHERE uint32_t place(uint32_t hash) const {
    return reduce((hash ^ seeds[reduce(hash, buckets)]) * kMultiplier, size);
  }
  [[nodiscard]] HEADRACE_ANYWHERE uint32_t slot(uint32_t hash) const {
    if (hash == kMissingCategory) return kMissingSlot;
    const uint32_t key = hash | ignored_bits;
    return keys[place(key)] == key ? kFirstKnownSlot + place(key) : kUnknownSlot;
  }
};

/// Rows of several float columns, each `stride` after the last.
struct DenseView {
  const float* data;
  size_t stride;
  size_t columns;
  size_t rows;
};

struct MatrixView {
  const float* data;
  size_t rows;
  size_t columns;
  size_t row_step;
  size_t column_step;

  /// Of rows that lie end to end.
  [[nodiscard]] static MatrixView of(const float* data, size_t rows, size_t columns) {
    return {data, rows, columns, columns, 1};
  }
  [[nodiscard]] MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
};

/// Rows are shuffled in runs of this many, whose cells fill one cache line.
inline constexpr size_t kGranule = 16;

/// Margins are summed in fixed point, where the order of additions cannot matter.
inline constexpr float kFixedOne = 0x1p20F;
inline constexpr float kLargestPartialMargin = 1000;

/// The inner loops. Each back end fills this table; a row's result never depends on the other rows.
struct Kernels {
  const char* name;

  /// Moves the first `present` cells to the rows whose level is 1. Those of level 0 become missing.
  void (*spread_hashes)(const int16_t* levels, size_t count, size_t present, uint32_t* cells);
  void (*spread_numbers)(const int16_t* levels, size_t count, size_t present, double* cells);
  /// Applies `canonical_number` in place.
  void (*canonicalise)(double* numbers, size_t count);
  NumberRange (*range)(const double* numbers, size_t count);
  /// Encodes as kByte, kShort, kInt or kFloat. The numbers must fit.
  void (*narrow)(const double* numbers, size_t count, Encoding encoding, double base, void* out);
  /// Decodes a column of numbers in any encoding.
  void (*widen)(const ColumnView& column, size_t count, double* out);

  /// Applies `number_hash`.
  void (*hash_numbers)(const double* numbers, size_t count, uint32_t* out);
  /// For each cell that is not missing, adds m = mix32(cell ^ salt) to `low` and m * (salt | 1) to `high`.
  void (*hash_cells)(const uint32_t* cells, size_t count, uint32_t salt, uint32_t* low, uint32_t* high);

  /// Copies to `out`, which has room for `count` + 64, the hashes from 1 to `ceiling` that are not at
  /// `known[hash & mask]`.
  Sifted (*sift)(const uint32_t* hashes, size_t count, uint32_t ceiling, const uint32_t* known, uint32_t mask,
                 uint32_t* out);

  /// Copies the listed ones of `count` cells to `out`.
  void (*take_words)(const uint32_t* cells, size_t count, RowList rows, uint32_t* out);

  // In this group, results go in order if `starts` is null. Otherwise run i of kGranule results goes to `starts[i]`.
  // For a whole run that is a multiple of kGranule, in an array aligned to a cache line. Those stores pass the caches
  // by, so call `finish_scatter` before another thread reads them.

  /// Takes at most kMaxBlockRows. `log_scaled` and `missing` may be null.
  void (*standardise)(const ColumnView& numbers, size_t count, const NumberScale& scale, const uint32_t* starts,
                      float* linear, float* log_scaled, float* missing);
  void (*exact_slots)(const uint32_t* hashes, size_t count, const VocabularyView& vocabulary, const uint32_t* starts,
                      uint32_t* out);
  /// Applies `hashed_slot`.
  void (*hashed_slots)(const uint32_t* hashes, size_t count, uint32_t size, uint32_t ignored_bits,
                       const uint32_t* starts, uint32_t* out);
  /// Copies cells of 4 bytes.
  void (*scatter)(const void* cells, size_t count, const uint32_t* starts, void* out);
  void (*finish_scatter)();

  /// margins[r] += the sum over c of dense[c][r] * weights[c * step].
  void (*dense_margins)(const DenseView& dense, const float* weights, size_t step, float* margins);
  /// out[c] = the sum over r of dense[c][r] * gradients[r].
  void (*dense_gradients)(const DenseView& dense, const float* gradients, float* out);
  /// margins[r] += weights[slots[r] * step], in a table of `size` slots.
  void (*table_margins)(const uint32_t* slots, size_t count, const float* weights, size_t step, size_t size,
                        float* margins);
  /// An AdaGrad step for each row: sum += g * g, value -= rate * g / sqrt(sum + prior). Rows within a run of
  /// kUpdateRun see the sums as they were at its start. `upcoming` more slots follow the `count`, and will be read
  /// next.
  void (*table_update)(const uint32_t* slots, size_t count, size_t upcoming, const float* gradients, float rate,
                       float prior, Weight* table);
  /// sums[r] += round(clamp(margins[r], kLargestPartialMargin) * kFixedOne), and margins[r] = 0.
  void (*add_fixed)(float* margins, size_t count, uint32_t* sums);
  /// The same for margins of table[slots[r]].value.
  void (*add_table_fixed)(const uint32_t* slots, size_t count, const Weight* table, uint32_t* sums);

  /// Applies `to_bf16`.
  void (*round_to_bf16)(const float* values, size_t count, uint16_t* out);
  /// Replaces each x with exp(x), where x is at most 0.
  void (*exponentiate)(float* values, size_t count);
  /// Writes weight * (sigmoid(margin) - label) to `gradients`, and returns the weighted sum of the log loss.
  double (*logistic)(const float* margins, const float* labels, const float* weights, size_t count, float* gradients);

  /// Adds a times b to `out`, whose rows are `out_step` apart. Each cell takes its terms in order. `b.column_step`
  /// is 1.
  void (*multiply)(const MatrixView& a, const MatrixView& b, float* out, size_t out_step);
  /// With g = gradient * scale + weight * l2, moves the running means of g and of g * g, and then the weight by
  /// -rate * first / (sqrt(second) + kEpsilon).
  void (*adam)(const AdamStep& step, const float* gradients, size_t count, float* first, float* second, float* weights);
  /// For each point r, writes the first k with the highest scores[k][r], and its squared distance from centre k.
  void (*nearest)(const MatrixView& scores, const DenseView& points, const float* centres, uint32_t* best,
                  float* distances);
};

inline constexpr size_t kUpdateRun = 32;

/// Plain loops, which define what every other back end must compute.
[[nodiscard]] const Kernels& reference_kernels();
/// The kernels for the widest vectors that this processor has.
[[nodiscard]] const Kernels& vector_kernels();

}  // namespace headrace
