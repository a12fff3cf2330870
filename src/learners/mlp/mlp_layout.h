// The layout of a neural network's weights, and its forward and backward passes on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/multiplier.h"
#include "learners/mlp/mlp_inputs.h"
#include "loss/loss.h"

namespace headrace {

/// Calls `body(size)`. For the default sizes of an embedding, `size` is a constant, so loops over it are unrolled.
void with_embedding_size(size_t size, auto body) {
  if (size == 4) return body(std::integral_constant<size_t, 4>());
  if (size == 8) return body(std::integral_constant<size_t, 8>());
  body(size);
}

struct MlpArchitecture {
  static constexpr uint32_t kPartVersion = 2;
  static constexpr uint32_t kMaxPieces = 64;
  static constexpr uint32_t kMaxHiddenLayers = 16;
  static constexpr uint32_t kMaxWidth = 16384;

  uint32_t embedding = 0;
  std::vector<uint32_t> hidden;  ///< Each hidden layer's width.

  /// Each number is also cut into this many pieces, with an input for each (Gorishniy et al., 2022). If there are any,
  /// the dense features themselves are clipped.
  uint32_t pieces = 0;

  void fields(auto& archive) {
    archive(embedding, hidden);
    if (archive.has_version(2)) archive(pieces);
  }
};

/// Where a network's weights lie: each layer's matrix, of one row for each of its inputs, and its biases; and then an
/// embedding for each slot of each table, sparse feature and cross.
///
/// The first layer takes the dense features, the pieces of the numbers, each slot of the narrow sparse features, and
/// then one embedding for each other feature. A sparse feature's embedding is the sum over its values. Every layer but
/// the last is followed by ReLU.
class MlpLayout {
 public:
  /// A sparse feature of at most this many slots needs no embedding.
  static constexpr uint32_t kMaxDirectSlots = 256;

  struct Layer {
    size_t inputs = 0;
    size_t outputs = 0;
    size_t offset = 0;

    [[nodiscard]] size_t biases() const { return offset + inputs * outputs; }
  };
  struct Table {
    size_t slots = 0;
    size_t offset = 0;
  };

  MlpLayout(FeatureShape shape, size_t outputs, const MlpArchitecture& architecture);

  [[nodiscard]] const FeatureShape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] const std::vector<Table>& tables() const { return tables_; }
  [[nodiscard]] const std::vector<DenseInput>& dense_inputs() const { return dense_inputs_; }
  [[nodiscard]] size_t embedding() const { return embedding_; }
  /// Returns the number of the first layer's inputs that are not embeddings.
  [[nodiscard]] size_t direct() const { return direct_; }
  /// Returns the number of the layers' weights and biases, which come before the embeddings.
  [[nodiscard]] size_t layer_weights() const { return layers_.back().biases() + layers_.back().outputs; }
  [[nodiscard]] size_t size() const { return size_; }
  /// Returns the index of a table's first slot among the slots of all tables.
  [[nodiscard]] size_t first_slot(size_t table) const {
    return (tables_[table].offset - tables_[0].offset) / embedding_;
  }
  [[nodiscard]] size_t slots() const {
    return tables_.empty() ? 0 : first_slot(tables_.size() - 1) + tables_.back().slots;
  }
  /// Returns the number of inputs and layer outputs for one row.
  [[nodiscard]] size_t activations() const;

  /// Calls `visit(row, slot, value)` for each value that `rows` have in a table.
  void for_each_value(size_t table, const Features& rows, auto visit) const {
    const auto each_row = [&](const auto& source) {
      for (size_t row = 0; row < rows.rows; ++row)
        rows.for_each_value(source, row, [&](uint32_t slot, float value) { visit(row, slot, value); });
    };
    const size_t sparse = table - shape_.tables.size();
    if (table < shape_.tables.size()) {
      for (size_t row = 0; row < rows.rows; ++row) visit(row, rows.slot_column(table)[row], 1.0F);
    } else if (sparse < wide_sparse_.size()) {
      each_row(Factor{CellKind::kSparse, wide_sparse_[sparse]});
    } else {
      each_row(shape_.crosses[sparse - wide_sparse_.size()]);
    }
  }

  /// Writes the first layer's inputs, row after row.
  void gather(const Features& rows, const float* weights, float* inputs) const;
  /// Sets the rows' margins. No row's result depends on another row. `scratch` must have room for their activations.
  void predict(const Kernels& kernels, const Features& rows, const float* weights, float* scratch,
               const Outputs& margins) const;

 private:
  FeatureShape shape_;
  size_t embedding_;
  std::vector<DenseInput> dense_inputs_;
  size_t direct_ = dense_inputs_.size();
  std::vector<uint32_t> wide_sparse_;
  std::vector<Layer> layers_;
  std::vector<Table> tables_;
  size_t size_ = 0;
};

/// Runs a network forward and backward over a fixed number of rows. Use one for each thread.
class MlpTile {
 public:
  MlpTile(const MlpLayout& layout, const Loss& loss, size_t rows, Precision precision);
  [[nodiscard]] static uint64_t bytes(const MlpLayout& layout, size_t rows);

  /// Runs the rows forward, and returns their summed loss. They need not fill the tile. Gradients are multiplied by
  /// `scale`. `first_row` is the rows' place in their batch.
  double forward(const Features& rows, const float* weights, float scale = 1, Dropout dropout = {},
                 size_t first_row = 0);
  /// Runs the rows of the last `forward` backward. Writes the summed gradient of the layers' weights, or adds to it if
  /// `adds`, and writes the gradients of each row's embeddings.
  void backward(const float* weights, float* layer_gradients, bool adds, float* embedding_gradients);

 private:
  const MlpLayout& layout_;
  const Loss& loss_;
  const size_t rows_;
  Multiplier multiplier_;
  std::vector<std::vector<float>> values_;  ///< The inputs, and then each layer's outputs.
  Dropout dropout_;                         ///< That of the last `forward`.
  std::vector<float> margins_;
  std::vector<float> gradients_;
  std::vector<float> earlier_gradients_;
};

}  // namespace headrace
