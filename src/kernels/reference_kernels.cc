#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/kernels.h"
#include "kernels/precision.h"

namespace headrace {
namespace {

template <class Cell>
void spread(const int16_t* levels, size_t count, size_t present, Cell* cells) {
  constexpr auto kMissing = static_cast<Cell>(std::is_same_v<Cell, double> ? kMissingNumber : kMissingCategory);
  // Going backwards never overwrites a cell that is still to be moved.
  for (size_t row = count; row > 0; --row) cells[row - 1] = levels[row - 1] == 0 ? kMissing : cells[--present];
}

void canonicalise(double* numbers, size_t count) {
  std::transform(numbers, numbers + count, numbers, canonical_number);
}

NumberRange range(const double* numbers, size_t count) {
  NumberRange result;
  for (const double x : std::span(numbers, count)) {
    if (std::isnan(x)) {
      ++result.missing;
      continue;
    }
    result.min = std::min(result.min, x);
    result.max = std::max(result.max, x);
    result.whole &= x == std::trunc(x);
    result.fits_float &= x == static_cast<float>(x);
  }
  return result;
}

template <class Code>
void to_codes(const double* numbers, size_t count, double base, void* out) {
  std::transform(numbers, numbers + count, static_cast<Code*>(out), [&](double x) {
    return std::isnan(x) ? std::numeric_limits<Code>::max() : static_cast<Code>(x - base);
  });
}

void narrow(const double* numbers, size_t count, Encoding encoding, double base, void* out) {
  switch (encoding) {
    case Encoding::kByte: to_codes<uint8_t>(numbers, count, base, out); break;
    case Encoding::kShort: to_codes<uint16_t>(numbers, count, base, out); break;
    case Encoding::kInt: to_codes<int32_t>(numbers, count, base, out); break;
    default:
      std::transform(numbers, numbers + count, static_cast<float*>(out),
                     [](double x) { return static_cast<float>(x); });
  }
}

template <class Code>
void from_codes(const ColumnView& column, size_t count, double* out) {
  const auto* codes = static_cast<const Code*>(column.data);
  std::transform(codes, codes + count, out, [&](Code code) {
    return code == std::numeric_limits<Code>::max() ? kMissingNumber : column.base + code;
  });
}

void widen(const ColumnView& column, size_t count, double* out) {
  switch (column.encoding) {
    case Encoding::kByte: from_codes<uint8_t>(column, count, out); break;
    case Encoding::kShort: from_codes<uint16_t>(column, count, out); break;
    case Encoding::kInt: from_codes<int32_t>(column, count, out); break;
    case Encoding::kFloat: std::copy_n(static_cast<const float*>(column.data), count, out); break;
    case Encoding::kDouble: std::copy_n(static_cast<const double*>(column.data), count, out); break;
    default: std::fill_n(out, count, kMissingNumber);
  }
}

void hash_numbers(const double* numbers, size_t count, uint32_t* out) {
  std::transform(numbers, numbers + count, out, number_hash);
}

void hash_cells(const uint32_t* cells, size_t count, uint32_t salt, uint32_t* low, uint32_t* high) {
  for (size_t i = 0; i < count; ++i) {
    const uint32_t mixed = cells[i] == kMissingCategory ? 0 : mix32(cells[i] ^ salt);
    low[i] += mixed;
    high[i] += mixed * (salt | 1U);
  }
}

Sifted sift(const uint32_t* hashes, size_t count, uint32_t ceiling, const uint32_t* known, uint32_t mask,
            uint32_t* out) {
  Sifted result;
  for (const uint32_t hash : std::span(hashes, count)) {
    result.missing += hash == kMissingCategory ? 1 : 0;
    if (hash != kMissingCategory && hash <= ceiling && known[hash & mask] != hash) out[result.kept++] = hash;
  }
  return result;
}

void take_words(const uint32_t* cells, size_t /*count*/, RowList rows, uint32_t* out) {
  for (size_t i = 0; i < rows.size(); ++i) out[i] = cells[rows[i]];
}

size_t place_of(size_t row, const uint32_t* starts) {
  return starts == nullptr ? row : starts[row / kGranule] + row % kGranule;
}

void standardise(const ColumnView& column, size_t count, const NumberScale& scale, const uint32_t* starts,
                 float* standardised, float* log_scaled, float* missing) {
  std::vector<double> numbers(count);
  widen(column, count, numbers.data());
  for (size_t i = 0; i < count; ++i) {
    const size_t place = place_of(i, starts);
    const bool absent = std::isnan(numbers[i]);
    const float v = scale.clipped(numbers[i]);
    standardised[place] = absent ? 0 : v - scale.shift;
    if (missing != nullptr) missing[place] = absent ? 1 : 0;
    if (log_scaled != nullptr) log_scaled[place] = absent ? 0 : scale.log_scaled(v);
  }
}

void exact_slots(const uint32_t* hashes, size_t count, const VocabularyView& vocabulary, const uint32_t* starts,
                 uint32_t* out) {
  for (size_t i = 0; i < count; ++i) out[place_of(i, starts)] = vocabulary.slot(hashes[i]);
}

void hashed_slots(const uint32_t* hashes, size_t count, uint32_t size, uint32_t ignored_bits, const uint32_t* starts,
                  uint32_t* out) {
  for (size_t i = 0; i < count; ++i) out[place_of(i, starts)] = hashed_slot(hashes[i], size, ignored_bits);
}

void scatter(const void* cells, size_t count, const uint32_t* starts, void* out) {
  for (size_t i = 0; i < count; ++i)
    std::memcpy(static_cast<uint32_t*>(out) + place_of(i, starts), static_cast<const uint32_t*>(cells) + i, 4);
}

void dense_margins(const DenseView& dense, const float* weights, size_t step, float* margins) {
  for (size_t c = 0; c < dense.columns; ++c) {
    for (size_t r = 0; r < dense.rows; ++r) margins[r] += dense.data[c * dense.stride + r] * weights[c * step];
  }
}

void dense_gradients(const DenseView& dense, const float* gradients, float* out) {
  for (size_t c = 0; c < dense.columns; ++c) {
    out[c] = 0;
    for (size_t r = 0; r < dense.rows; ++r) out[c] += dense.data[c * dense.stride + r] * gradients[r];
  }
}

void table_margins(const uint32_t* slots, size_t count, const float* weights, size_t step, size_t /*size*/,
                   float* margins) {
  for (size_t r = 0; r < count; ++r) margins[r] += weights[slots[r] * step];
}

void table_update(const uint32_t* slots, size_t count, size_t /*upcoming*/, const float* gradients, float rate,
                  float prior, Weight* table) {
  for (size_t r = 0; r < count; ++r) table[slots[r]].descend(gradients[r], gradients[r] * gradients[r], rate, prior);
}

void add_fixed(float* margins, size_t count, uint32_t* sums) {
  for (size_t r = 0; r < count; ++r) {
    const float bounded = std::clamp(margins[r], -kMaxPartialMargin, kMaxPartialMargin);
    sums[r] += static_cast<uint32_t>(std::lrint(bounded * kFixedOne));
    margins[r] = 0;
  }
}

void add_table_fixed(const uint32_t* slots, size_t count, const Weight* table, uint32_t* sums) {
  for (size_t r = 0; r < count; ++r) {
    float margin = table[slots[r]].value;
    add_fixed(&margin, 1, sums + r);
  }
}

void scale_values(const SparseValue* values, size_t count, float factor, uint32_t* slots, float* amounts) {
  for (size_t i = 0; i < count; ++i) {
    slots[i] = values[i].hash;
    amounts[i] = factor * values[i].value;
  }
}

size_t split_amounts(const SlotAmounts& list, uint32_t pivot, const SlotAmounts& high) {
  size_t low = 0;
  for (size_t i = 0; i < list.size; ++i) {
    const SlotAmounts place = list.slots[i] < pivot ? list.slice(low++, 1) : high.slice(i - low, 1);
    *place.slots = list.slots[i];
    *place.amounts = list.amounts[i];
  }
  return low;
}

void sort_integers(uint64_t* keys, size_t count) { std::sort(keys, keys + count); }

void partition_integers(uint64_t* keys, size_t count, size_t low) { std::nth_element(keys, keys + low, keys + count); }

void exponentiate(float* values, size_t count) {
  std::transform(values, values + count, values, [](float x) { return std::exp(x); });
}

double logistic(const float* margins, const float* labels, const float* weights, size_t count, float* gradients) {
  double loss = 0;
  for (size_t r = 0; r < count; ++r) {
    const float m = margins[r];
    const float small = std::exp(-std::abs(m));
    gradients[r] = weights[r] * ((m < 0 ? small : 1) / (1 + small) - labels[r]);
    loss += weights[r] * (std::log1p(small) + std::max(m, 0.0F) - m * labels[r]);
  }
  return loss;
}

void multiply(const MatrixView& a, const MatrixView& b, float* out, size_t out_step) {
  for (size_t i = 0; i < a.rows; ++i) {
    for (size_t k = 0; k < a.columns; ++k) {
      for (size_t j = 0; j < b.columns; ++j)
        out[i * out_step + j] +=
            a.data[i * a.row_step + k * a.column_step] * b.data[k * b.row_step + j * b.column_step];
    }
  }
}

void adam(const AdamStep& step, const float* gradients, size_t count, float* first, float* second, float* weights) {
  for (size_t i = 0; i < count; ++i) step.apply(gradients[i], first[i], second[i], weights[i]);
}

void nearest(const MatrixView& scores, const DenseView& points, const float* centres, uint32_t* best,
             float* distances) {
  for (size_t r = 0; r < points.rows; ++r) {
    best[r] = 0;
    for (uint32_t k = 1; k < scores.rows; ++k) {
      if (scores.data[k * scores.row_step + r] > scores.data[best[r] * scores.row_step + r]) best[r] = k;
    }
    distances[r] = 0;
    for (size_t c = 0; c < points.columns; ++c) {
      const float gap = points.data[c * points.stride + r] - centres[best[r] * points.columns + c];
      distances[r] += gap * gap;
    }
  }
}

}  // namespace

const Kernels& reference_kernels() {
  static const Kernels kKernels{"reference",
                                false,
                                spread<uint32_t>,
                                spread<double>,
                                canonicalise,
                                range,
                                narrow,
                                widen,
                                hash_numbers,
                                hash_cells,
                                sift,
                                take_words,
                                standardise,
                                exact_slots,
                                hashed_slots,
                                scatter,
                                [] {},
                                dense_margins,
                                dense_gradients,
                                table_margins,
                                table_update,
                                add_fixed,
                                add_table_fixed,
                                scale_values,
                                split_amounts,
                                exponentiate,
                                logistic,
                                multiply,
                                nullptr,
                                adam,
                                nearest,
                                sort_integers,
                                partition_integers,
                                reference_tree_kernels()};
  return kKernels;
}

}  // namespace headrace
