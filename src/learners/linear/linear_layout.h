// The layout of a linear model's weights, and the loops over them that training and scoring share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "data/features.h"
#include "kernels/kernels.h"

namespace headrace {

/// A contiguous range of weights that belongs to one feature, or to a few dense features.
struct Term {
  enum class Kind : uint8_t { kBias, kDense, kTable, kSparse, kCross };

  Kind kind = Kind::kBias;
  size_t index = 0;   ///< The index of its first column among the columns of its kind.
  size_t offset = 0;  ///< The position of its first weight among one output's weights.
  size_t size = 0;
};

inline constexpr size_t kDenseTermSize = 16;
/// A loop over all weights gives a thread this many at a time.
inline constexpr size_t kWeightsForTask = 1U << 15;

/// Where a linear model's weights lie: for each output in turn, the bias, the dense weights, and then each table,
/// sparse feature and cross.
class LinearLayout {
 public:
  LinearLayout(FeatureShape shape, size_t outputs);

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] const FeatureShape& shape() const { return shape_; }
  [[nodiscard]] size_t outputs() const { return outputs_; }
  [[nodiscard]] size_t size() const { return outputs_ * output_size_; }
  [[nodiscard]] size_t start(const Term& term, size_t output) const { return output * output_size_ + term.offset; }

  [[nodiscard]] size_t dense_weight(size_t feature, size_t output) const { return output * output_size_ + 1 + feature; }

  /// Adds the term's share of each row's margin. The term's weight i is `weights[i * step]`.
  void add_margins(const Kernels& kernels, const Term& term, const Features& rows, const float* weights, size_t step,
                   float* margins) const;

  /// Calls `visit(row, weight, value)` for each feature value of a term, where `weight` counts from the term's offset.
  void for_each_value(const Term& term, const Features& rows, auto visit) const {
    const auto each_row = [&](const auto& source, size_t first_weight) {
      for (size_t row = 0; row < rows.rows; ++row) {
        rows.for_each_value(source, row, [&](uint32_t slot, float value) { visit(row, first_weight + slot, value); });
      }
    };
    const auto index = static_cast<uint32_t>(term.index);
    switch (term.kind) {
      case Term::Kind::kBias:
        for (size_t row = 0; row < rows.rows; ++row) visit(row, size_t{0}, 1.0F);
        break;
      case Term::Kind::kDense:
        for (uint32_t c = 0; c < term.size; ++c) each_row(Factor{CellKind::kNumber, index + c}, c);
        break;
      case Term::Kind::kTable: each_row(Factor{CellKind::kCategory, index}, 0); break;
      case Term::Kind::kSparse: each_row(Factor{CellKind::kSparse, index}, 0); break;
      case Term::Kind::kCross: each_row(shape_.crosses[index], 0); break;
    }
  }

  [[nodiscard]] static DenseView dense_view(const Term& term, const Features& rows) {
    return {rows.dense_column(term.index), rows.stride, term.size, rows.rows};
  }

 private:
  FeatureShape shape_;
  size_t outputs_;
  size_t output_size_ = 0;
  std::vector<Term> terms_;
};

/// The largest table for which `sum_gradients` keeps a histogram, in slots.
inline constexpr size_t kSmallTermSize = 1024;

/// Writes the gradient of each weight of a bias, a dense term or a table of at most kSmallTermSize slots.
void sum_gradients(const Kernels& kernels, const Term& term, const Features& rows, const float* gradients, float* out);

/// Returns whether a row may have any number of values in the term.
constexpr bool has_many_values(const Term& term) { return term.kind > Term::Kind::kTable; }
constexpr bool is_small(const Term& term) { return term.kind <= Term::Kind::kTable && term.size <= kSmallTermSize; }

}  // namespace headrace
