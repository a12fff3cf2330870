// Turns the trees' inputs into columns of one-byte bins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <algorithm>
#include "kernels/kernels.h"
#include "learners/trees/forest.h"

namespace headrace::trees {

/// A category whose slots are its bins, or a number that is cut at some edges. A number's bin 0 holds the missing
/// values, since its first edge is kAboveMissing.
struct BinColumn {
  uint32_t input = 0;
  uint32_t bins = 0;
  std::vector<float> edges;  ///< It is empty for a category.
  float usual_value = 0;     ///< Where no row has a gap, one is sent where this value goes.
  /// It is 1 if a tree may only rise with the column, and -1 if it may only fall. The problem decides it, so it is not
  /// stored.
  int8_t direction = 0;

  [[nodiscard]] bool is_category() const { return edges.empty(); }
  void fields(auto& archive) { archive(input, bins, edges, usual_value); }
};

/// Adds the columns that cut a number at `thresholds`, which must be rising. It takes several if they are too many for
/// a byte, and one even if there are none.
void add_number_columns(uint32_t input, std::span<const float> thresholds, float usual_value,
                        std::vector<BinColumn>& columns);

class Bins {
 public:
  /// The columns must be in the order of their inputs.
  explicit Bins(std::vector<BinColumn> columns);
  /// Returns just the bins that a forest needs, or nothing if bytes cannot hold its tests. `categories` is as in
  /// `Forest::validate`.
  [[nodiscard]] static std::optional<Bins> of_forest(const Forest& forest, std::span<const uint32_t> categories);

  [[nodiscard]] size_t size() const { return columns_.size(); }
  [[nodiscard]] const BinColumn& operator[](size_t column) const { return columns_[column]; }

  [[nodiscard]] const BinColumn& first_of(uint32_t input) const {
    return *std::ranges::lower_bound(columns_, input, {}, &BinColumn::input);
  }

  /// Writes the bins of `rows` rows. Column c starts at `bins + c * stride`.
  void write(const Outputs& inputs, size_t rows, uint8_t* bins, size_t stride) const;
  /// Returns the test that is passed by the rows that a node sends right, or by the others. Any set is added to `sets`.
  [[nodiscard]] BinSplit test_of(const Forest& forest, const Node& node, bool goes_right,
                                 std::vector<BinSet>& sets) const;

 private:
  std::vector<BinColumn> columns_;
  std::vector<BinEdges> edges_;
};

}  // namespace headrace::trees
