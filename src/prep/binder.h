#pragma once

#include <optional>

#include "kernels/column_access.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Where a block's rows go: each run of `granule` rows starts at the next of `starts`. That is 1,
/// kMaxBlockRows or kGranule, and with the last, whole runs start at multiples of it.
struct Placement {
  size_t granule = kMaxBlockRows;
  std::span<const uint32_t> starts;
};

/// How to fill in labels and weights.
struct LabelBinding {
  const Target* target = nullptr;  ///< Null leaves the labels alone.
  std::string weight;              ///< Empty gives every row a weight of 1.
  double weight_unit = 1;
  std::vector<float> class_weights;  ///< If there are any, they multiply the rows' weights.
  /// A column whose cells, as ColumnAccess::keys gives them, fill two more slot columns: the low half and the high.
  std::string group;
  LabelAliases aliases;

  [[nodiscard]] FeatureShape extend(FeatureShape shape) const {
    shape.tables.resize(shape.tables.size() + (group.empty() ? 0 : 2));
    return shape;
  }
};

/// Applies transforms to the blocks of one table. Training and prediction both go through it. Use one for each thread.
class Binder {
 public:
  /// `schema` describes the blocks. An input that it lacks is missing in every row.
  Binder(const Kernels& kernels, const Transforms& transforms, const Schema& schema, const LabelBinding& labels = {});

  /// Writes the features of `rows`. `values` must have room for the block's sparse values.
  void bind(const Block& block, RowList rows, const Placement& placement, const Features& out, SparseValue* values);

 private:
  [[nodiscard]] static ColumnView column(const Block& block, std::optional<size_t> index) {
    return index ? block.columns[*index] : ColumnView{};
  }
  /// Fills `taken_`.
  void take_inputs(const Block& block, RowList rows);
  /// An input of `taken_`, with its stand-ins missing. It lasts until the next call.
  [[nodiscard]] ColumnView without_stand_ins(uint32_t input, size_t rows);
  [[nodiscard]] const uint32_t* hashes_of(const CategoryFeature& feature, size_t rows);
  void bind_numbers(size_t rows, const Placement& placement, const Features& out);
  void bind_categories(size_t rows, const Placement& placement, const Features& out);
  void bind_sparse(const Block& block, RowList rows, const Placement& placement, const Features& out,
                   SparseValue* values);
  void bind_group(const Block& block, RowList rows, const Placement& placement, const Features& out);
  void bind_labels(const Block& block, RowList rows, const Placement& placement, const Features& out);

  const Kernels& kernels_;
  const Transforms& transforms_;
  std::vector<std::optional<size_t>> inputs_;
  std::vector<const InputRule*> rules_;  ///< Of each input.
  std::optional<size_t> target_;
  std::optional<size_t> weight_;
  std::optional<size_t> group_;
  std::vector<float> class_weights_;
  std::optional<LabelCoder> coder_;
  double weight_unit_;
  ColumnAccess access_;
  std::vector<ColumnView> taken_;  ///< Each input that is not sparse, with only the chosen rows.
  std::vector<uint64_t> taken_cells_;
  std::array<std::array<float, kMaxBlockRows>, 3> floats_{};
  std::array<uint32_t, kMaxBlockRows> slots_{};
  std::array<uint32_t, kMaxBlockRows> hashes_{};
  std::array<double, kMaxBlockRows> numbers_{};
};

}  // namespace headrace
