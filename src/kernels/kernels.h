// The kernel table, which holds the engine's inner loops as function pointers, and the types of their arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "data/block.h"
#include "kernels/steps.h"
#include "kernels/tree_kernels.h"

namespace headrace {

struct NumberRange {
  double min = INFINITY;
  double max = -INFINITY;
  size_t missing = 0;
  bool whole = true;       ///< Every value is an integer.
  bool fits_float = true;  ///< Every value is a float32.
};

/// The result of Kernels::sift: how many hashes it copied, and how many cells were missing.
struct Sifted {
  size_t kept = 0;
  size_t missing = 0;
};

/// Turns a number x into one or two features. With v = clamp((x - origin) * unit, low, high), the linear feature is v -
/// shift, and the logarithmic feature is sign(v) * log(1 + |v| * knee) * log_scaled_unit - log_scaled_shift. Both are 0
/// where x is missing.
struct NumberScale {
  double origin = 0;
  double unit = 1;
  float low = 0;
  float high = 0;
  float shift = 0;
  float knee = 0;  ///< This is 0 if the column has no logarithmic feature.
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

/// Returns a category's slot under the hashing trick. Hashes that differ only in `ignored_bits` get the same slot.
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
  uint32_t ignored_bits = 0;  ///< These bits are set in every key, and `slot` sets them in the hash that it looks up.

  [[nodiscard]] HEADRACE_ANYWHERE uint32_t place(uint32_t hash) const {
    return reduce((hash ^ seeds[reduce(hash, buckets)]) * kMultiplier, size);
  }
  [[nodiscard]] HEADRACE_ANYWHERE uint32_t slot(uint32_t hash) const {
    if (hash == kMissingCategory) return kMissingSlot;
    const uint32_t key = hash | ignored_bits;
    return keys[place(key)] == key ? kFirstKnownSlot + place(key) : kUnknownSlot;
  }
};

/// A column-major view of floats. Column c starts at `data + c * stride`.
struct DenseView {
  const float* data;
  size_t stride;
  size_t columns;
  size_t rows;
};

/// A view of a matrix whose cell (r, c) is at `data[r * row_step + c * column_step]`.
struct MatrixView {
  const float* data;
  size_t rows;
  size_t columns;
  size_t row_step;
  size_t column_step;

  /// Returns a view of a contiguous, row-major matrix.
  [[nodiscard]] static MatrixView of(const float* data, size_t rows, size_t columns) {
    return {data, rows, columns, columns, 1};
  }
  [[nodiscard]] MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
  /// Returns the `height` by `width` cells that start at the given row and column.
  [[nodiscard]] MatrixView part(size_t row, size_t column, size_t height, size_t width) const {
    return {data + row * row_step + column * column_step, height, width, row_step, column_step};
  }
};

/// A view of a list of amounts, each for a slot of a table.
struct SlotAmounts {
  uint32_t* slots = nullptr;
  float* amounts = nullptr;
  size_t size = 0;

  [[nodiscard]] SlotAmounts slice(size_t first, size_t count) const { return {slots + first, amounts + first, count}; }
};

/// Rows are shuffled in runs of this many, whose cells fill one cache line.
inline constexpr size_t kGranule = 16;

/// Margins are summed in fixed point, where the order of additions cannot matter.
inline constexpr float kFixedOne = 0x1p20F;
inline constexpr float kMaxPartialMargin = 1000;

/// The inner loops. Each back end fills in this table. The result for a row never depends on the other rows.
struct Kernels {
  const char* name;
  /// Back ends of one architecture that have a fused multiply-add all give the same results, except in bf16.
  bool fuses_multiply_add;

  /// These expand packed cells in place, by Parquet's definition levels. The first `present` cells move to the rows
  /// whose level is 1, and the rows whose level is 0 become missing.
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

  /// Copies to `out` the hashes from 1 to `ceiling` that are not already at `known[hash & mask]`. `count` is at most
  /// kMaxBlockRows, and `out` must have room for 64 more hashes.
  Sifted (*sift)(const uint32_t* hashes, size_t count, uint32_t ceiling, const uint32_t* known, uint32_t mask,
                 uint32_t* out);

  /// Copies the cells at `rows` to `out`. `cells` holds `count` cells.
  void (*take_words)(const uint32_t* cells, size_t count, RowList rows, uint32_t* out);

  // The kernels of this group write their results in order if `starts` is null. Otherwise run i of kGranule results
  // goes to offset `starts[i]`. For a whole run, the offset must be a multiple of kGranule, in an array that is aligned
  // to a cache line. Such stores bypass the CPU caches, so call `finish_scatter` before another thread reads them.

  /// Applies a NumberScale to at most kMaxBlockRows numbers. `log_scaled` and `missing` may be null.
  void (*standardise)(const ColumnView& numbers, size_t count, const NumberScale& scale, const uint32_t* starts,
                      float* standardised, float* log_scaled, float* missing);
  /// Applies `VocabularyView::slot` to at most kMaxBlockRows hashes.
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
  /// Takes an AdaGrad step for each row in turn: sum += g * g, value -= rate * g / sqrt(sum + prior). `slots` holds
  /// `upcoming` more slots after the first `count`, whose weights may be prefetched.
  void (*table_update)(const uint32_t* slots, size_t count, size_t upcoming, const float* gradients, float rate,
                       float prior, Weight* table);
  /// sums[r] += round(clamp(margins[r], kMaxPartialMargin) * kFixedOne), and margins[r] = 0.
  void (*add_fixed)(float* margins, size_t count, uint32_t* sums);
  /// Like `add_fixed`, where the margin of row r is table[slots[r]].value.
  void (*add_table_fixed)(const uint32_t* slots, size_t count, const Weight* table, uint32_t* sums);
  /// slots[i] = values[i].hash, and amounts[i] = factor * values[i].value.
  void (*scale_values)(const SparseValue* values, size_t count, float factor, uint32_t* slots, float* amounts);
  /// Moves the items whose slot is below `pivot` to the front of the list, and returns their number. Copies the others
  /// to `high`, which needs room for kGranule more. Both keep their order.
  size_t (*split_amounts)(const SlotAmounts& list, uint32_t pivot, const SlotAmounts& high);

  /// Replaces each x with exp(x), where x is at most 0.
  void (*exponentiate)(float* values, size_t count);
  /// Writes weight * (sigmoid(margin) - label) to `gradients`, and returns the weighted sum of the log loss.
  double (*logistic)(const float* margins, const float* labels, const float* weights, size_t count, float* gradients);

  /// Adds the matrix product of `a` and `b` to `out`, whose rows are `out_step` apart. Each cell sums its terms in
  /// order.
  void (*multiply)(const MatrixView& a, const MatrixView& b, float* out, size_t out_step);
  /// Like `multiply`, with the operands rounded to bf16 and in any order of terms. It is null unless the processor has
  /// instructions for that. The rows or the columns of each operand must be contiguous. It sizes `scratch` itself.
  void (*multiply_bf16)(const MatrixView& a, const MatrixView& b, float* out, size_t out_step,
                        std::vector<std::byte>& scratch);
  /// Takes an Adam step. With g = gradient * scale + weight * l2, it updates `first` and `second`, the running means of
  /// g and g * g, and then adds -rate * first / (sqrt(second) + kEpsilon) to the weight.
  void (*adam)(const AdamStep& step, const float* gradients, size_t count, float* first, float* second, float* weights);
  /// For each point r, writes the first k with the highest scores[k][r], and its squared distance from centre k.
  void (*nearest)(const MatrixView& scores, const DenseView& points, const float* centres, uint32_t* best,
                  float* distances);

  void (*sort_integers)(uint64_t* keys, size_t count);
  /// Moves the `low` lowest keys to the front. `low` must be below `count`.
  void (*partition_integers)(uint64_t* keys, size_t count, size_t low);

  TreeKernels tree;
  const char* bf16_name = "";  ///< The instructions of `multiply_bf16`. Each kind rounds in its own way.
};

/// Returns the kernels as plain loops, which define what every other back end must compute.
[[nodiscard]] const Kernels& reference_kernels();
/// Returns the kernels for the widest vectors that this processor has, and that $HEADRACE_INSTRUCTIONS allows.
[[nodiscard]] const Kernels& vector_kernels();

}  // namespace headrace
