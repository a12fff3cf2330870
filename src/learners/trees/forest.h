// The nodes of boosted trees, and the layout of the rows that they read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "data/features.h"
#include "data/outputs.h"

namespace headrace {

/// Lays features out as trees see them: a row of floats, with each number, each table's slot, and then each slot of the
/// sparse features. Every number has a value and a missing flag among the dense features.
class TreeInputs {
 public:
  /// Stands for a missing number. It is below every real value, so the matrix can stay dense, which trains twice as
  /// fast.
  static constexpr float kMissing = -1e30F;

  explicit TreeInputs(FeatureShape shape);

  [[nodiscard]] size_t width() const { return width_; }
  [[nodiscard]] size_t numbers() const { return shape_.dense / 2; }
  /// Returns the number of slots of an input that is a category, and 0 for any other input.
  [[nodiscard]] uint32_t categories(size_t input) const {
    return input >= numbers() && input < numbers() + shape_.tables.size() ? shape_.tables[input - numbers()] : 0;
  }
  void fill(const Features& rows, float* out) const;

 private:
  FeatureShape shape_;
  size_t width_;
};

struct TreeNode {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t input = kNone;  ///< The input that the node splits on, or kNone for a leaf.
  uint32_t left = 0;       ///< The index of the left child. The right child follows it.
  float value = 0;         ///< A leaf's share of the margin, or the number from which rows go right.
  /// For a split on a category, the index in `category_bits` at which the bits of the slots that go right start.
  uint32_t categories = kNone;
  float gain = 0;
  float cover = 0;

  [[nodiscard]] bool is_leaf() const { return input == kNone; }
  void fields(auto& archive) { archive(input, left, value, categories, gain, cover); }
};

/// A set of boosted trees. Tree t adds to output t modulo the number of outputs.
struct Forest {
  std::vector<float> base;  ///< The margin of each output before any tree.
  std::vector<uint32_t> roots;
  std::vector<TreeNode> nodes;  ///< They lie tree after tree, and children follow their parents.
  std::vector<uint32_t> category_bits;

  [[nodiscard]] size_t rounds() const { return roots.size() / base.size(); }
  [[nodiscard]] size_t end_of(size_t tree) const { return tree + 1 < roots.size() ? roots[tree + 1] : nodes.size(); }
  [[nodiscard]] bool sends_right(const TreeNode& node, uint32_t slot) const {
    return (category_bits[node.categories + slot / 32] >> (slot % 32) & 1U) != 0;
  }
  [[nodiscard]] uint64_t bytes() const {
    return nodes.size() * sizeof(TreeNode) + category_bits.size() * sizeof(uint32_t);
  }

  /// Sets the margins of rows that TreeInputs has laid out.
  void predict(const float* inputs, size_t width, size_t rows, const Outputs& margins) const;
  void keep_rounds(size_t count);
  /// Throws Corrupt unless every walk down a tree stays within bounds and ends.
  void validate(const TreeInputs& inputs, size_t outputs) const;
  void fields(auto& archive) { archive(base, roots, nodes, category_bits); }
};

}  // namespace headrace
