#include "learners/trees/forest.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "base/archive.h"

namespace headrace {

TreeInputs::TreeInputs(FeatureShape shape)
    : shape_(std::move(shape)),
      width_(std::accumulate(shape_.sparse.begin(), shape_.sparse.end(), numbers() + shape_.tables.size())) {}

void TreeInputs::fill(const Features& rows, float* out) const {
  size_t column = 0;
  for (; column < numbers(); ++column) {
    const float* values = rows.dense_column(2 * column);
    const float* missing = rows.dense_column(2 * column + 1);
    for (size_t r = 0; r < rows.rows; ++r) out[r * width_ + column] = values[r] + missing[r] * kMissing;
  }
  for (size_t t = 0; t < shape_.tables.size(); ++t, ++column) {
    for (size_t r = 0; r < rows.rows; ++r) out[r * width_ + column] = static_cast<float>(rows.slot_column(t)[r]);
  }
  for (size_t s = 0; s < shape_.sparse.size(); ++s) {
    rows.spread_sparse(s, shape_.sparse[s], out + column, width_);
    column += shape_.sparse[s];
  }
}

void Forest::predict(const float* inputs, size_t width, size_t rows, const Outputs& margins) const {
  // Walking several rows down a tree at once overlaps their loads.
  constexpr size_t kAbreast = 32;
  for (size_t k = 0; k < base.size(); ++k) std::fill_n(margins[k], rows, base[k]);
  for (size_t tree = 0; tree < roots.size(); ++tree) {
    for (size_t first = 0; first < rows; first += kAbreast) {
      const size_t count = std::min(kAbreast, rows - first);
      std::array<uint32_t, kAbreast> places;
      places.fill(roots[tree]);
      bool moved = true;
      while (moved) {
        moved = false;
        for (size_t i = 0; i < count; ++i) {
          const TreeNode& node = nodes[places[i]];
          if (node.is_leaf()) continue;
          const float value = inputs[(first + i) * width + node.input];
          const bool is_number = node.categories == TreeNode::kNone;
          const bool goes_right = is_number ? value >= node.value : sends_right(node, static_cast<uint32_t>(value));
          places[i] = node.left + static_cast<uint32_t>(goes_right);
          moved = true;
        }
      }
      for (size_t i = 0; i < count; ++i) margins[tree % base.size()][first + i] += nodes[places[i]].value;
    }
  }
}

void Forest::keep_rounds(size_t count) {
  if (count >= rounds()) return;
  const auto dropped = std::span(nodes).subspan(roots[count * base.size()]);
  category_bits.resize(
      std::min<size_t>(category_bits.size(), std::ranges::min(dropped, {}, &TreeNode::categories).categories));
  nodes.resize(nodes.size() - dropped.size());
  roots.resize(count * base.size());
}

void Forest::validate(const TreeInputs& inputs, size_t outputs) const {
  const auto expect = [](bool condition) { expect_intact(condition, "its trees are inconsistent"); };
  expect(base.size() == outputs && roots.size() % outputs == 0 && (roots.empty() ? nodes.empty() : roots[0] == 0));
  for (size_t tree = 0; tree < roots.size(); ++tree) {
    expect(roots[tree] < end_of(tree) && end_of(tree) <= nodes.size());
    for (size_t n = roots[tree]; n < end_of(tree); ++n) {
      const TreeNode& node = nodes[n];
      if (node.is_leaf()) continue;
      expect(node.input < inputs.width() && node.left > n && size_t{node.left} + 1 < end_of(tree));
      const size_t words = (inputs.categories(node.input) + size_t{31}) / 32;
      expect(words == 0 ? node.categories == TreeNode::kNone : node.categories + words <= category_bits.size());
    }
  }
}

}  // namespace headrace
