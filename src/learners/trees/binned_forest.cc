#include "learners/trees/binned_forest.h"

#include <algorithm>
#include <array>

namespace headrace::trees {

// A node has the number of a wanted leaf below it, which one of its children keeps. So a split only has to move the
// rows of the other child, and a subtree without a wanted leaf needs no splits.
Route::Route(const Forest& forest, size_t tree, std::span<const uint32_t> leaves, const Bins& bins) {
  const size_t root = forest.roots[tree];
  std::vector<uint8_t> numbers(forest.end_of(tree) - root, kNoNode);
  for (size_t i = 0; i < leaves.size(); ++i) numbers[leaves[i] - root] = static_cast<uint8_t>(i);
  std::vector<uint32_t> depths(numbers.size());
  for (size_t n = 0; n < depths.size(); ++n) {
    const Node& node = forest.nodes[root + n];
    if (!node.is_leaf()) depths[node.left - root] = depths[node.left + 1 - root] = depths[n] + 1;
  }
  std::vector<std::pair<uint32_t, BinSplit>> by_depth;
  for (size_t n = numbers.size(); n-- > 0;) {
    const Node& node = forest.nodes[root + n];
    if (node.is_leaf()) continue;
    const uint8_t left = numbers[node.left - root];
    const uint8_t right = numbers[node.left + 1 - root];
    numbers[n] = std::min(left, right);
    if (numbers[n] == kNoNode) continue;
    BinSplit split = bins.test_of(forest, node, /*goes_right=*/left < right, sets_);
    split.from = numbers[n];
    split.to = std::max(left, right);
    by_depth.emplace_back(depths[n], split);
  }
  // The kernel has a loop for ranges and one for sets. This order makes it change loops only once in each level.
  std::ranges::sort(by_depth, {}, [](const auto& item) {
    const auto& [depth, split] = item;
    const bool tests_set = split.set != BinSplit::kNoSet;
    return std::pair(depth, tests_set == (depth % 2 == 0));
  });
  for (const auto& [depth, split] : by_depth) splits_.push_back(split);
  root_ = numbers[0];
}

void add_pieces(const Forest& forest, size_t tree, const Bins& bins, std::vector<TreePiece>& pieces) {
  std::vector<uint32_t> leaves;
  for (uint32_t n = forest.roots[tree]; n < forest.end_of(tree); ++n) {
    if (forest.nodes[n].is_leaf()) leaves.push_back(n);
  }
  for (size_t first = 0; first < leaves.size(); first += Route::kMaxLeaves) {
    const auto some = std::span(leaves).subspan(first, std::min(Route::kMaxLeaves, leaves.size() - first));
    std::vector<float> values(some.size() == leaves.size() ? some.size() : kByteValues);
    std::ranges::transform(some, values.begin(), [&](uint32_t leaf) { return forest.nodes[leaf].value; });
    pieces.push_back({tree, {some.begin(), some.end()}, std::move(values), Route(forest, tree, some, bins)});
  }
}

void BinnedForest::update(const Forest& forest, const Bins& bins) {
  for (size_t tree = end_tree(); tree < forest.roots.size(); ++tree) {
    add_pieces(forest, tree, bins, pieces_);
    first_pieces_.push_back(pieces_.size());
  }
}

void BinnedForest::add_to(const Outputs& margins, size_t first_tree, const uint8_t* bins, size_t stride,
                          size_t rows) const {
  const auto pieces = std::span(pieces_).subspan(first_pieces_[first_tree - first_tree_]);
  const TreeKernels& kernels = vector_kernels().tree;
  // These rows' bins stay in the CPU's fastest cache while all trees go by.
  constexpr size_t kRunRows = 2 * kTileRows;
  alignas(64) std::array<uint8_t, kRunRows> nodes;
  for (size_t first = 0; first < rows; first += kRunRows) {
    const size_t count = std::min(kRunRows, whole_tiles(rows) - first);
    for (const TreePiece& piece : pieces) {
      piece.route.follow(bins + first, stride, count, nodes.data());
      kernels.add_leaves(nodes.data(), count, piece.values, margins[piece.tree % margins.count] + first);
    }
  }
}

}  // namespace headrace::trees
