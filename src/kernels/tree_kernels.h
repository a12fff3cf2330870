// The inner loops of decision trees, which work on columns of one-byte bins.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

/// Rows go down a tree in tiles of this many, so a column of bins must have room for a whole number of tiles.
inline constexpr size_t kTileRows = 256;
inline constexpr size_t kByteValues = 256;

/// A set of bins. Bin b is bit b % 8 of byte b / 8.
using BinSet = std::array<uint8_t, kByteValues / 8>;

/// Moves the rows whose bin passes a test from one node of a tree to another.
struct BinSplit {
  static constexpr uint32_t kNoSet = UINT32_MAX;

  uint32_t column = 0;
  uint32_t set = kNoSet;  ///< If it is given, the bins in the set of this index pass.
  // Otherwise `count` bins pass, starting at `first` and wrapping around from 255 to 0.
  uint8_t first = 0;
  uint8_t count = 0;
  uint8_t from = 0;
  uint8_t to = 0;
};

/// A tree as a list of moves. Every row starts at node `root`, and meets each split in turn.
struct BinTree {
  std::span<const BinSplit> splits;
  const BinSet* sets = nullptr;
  uint8_t root = 0;
};

/// Rising numbers that cut a column into bins. A value's bin is the number of edges at or below it.
struct BinEdges {
  static constexpr size_t kGroup = 16;

  /// `sorted` must have fewer than kByteValues edges.
  explicit BinEdges(std::span<const float> sorted);

  std::vector<float> edges;  ///< Padded with infinity, to at least one past the last edge and to whole groups.
  std::array<float, kGroup> group_ends;
  size_t count;
};

/// A sum of gradients in the high half, and a sum of Hessians in the low half. Both are integers, so that one addition
/// updates both, and the order of additions cannot matter.
using PackedSums = uint64_t;

constexpr PackedSums pack_sums(int32_t gradient, int32_t hessian) {
  return static_cast<uint64_t>(gradient) << 32 | static_cast<uint32_t>(hessian);
}
constexpr int32_t gradient_of(PackedSums sums) { return static_cast<int32_t>(sums >> 32); }
constexpr int32_t hessian_of(PackedSums sums) { return static_cast<int32_t>(sums); }

/// How to score the two sides of a split. All values are in the integer units of PackedSums.
struct CutRules {
  float l1 = 0;
  float l2 = 0;
  int32_t min_hessian = 1;
  /// If it is 1, the right side's -G / (H + l2) may not be below the left side's. If it is -1, it may not be above.
  float direction = 0;
};

/// A cut after bin `last_left`. Its score is the sum, over both sides, of max(|G| - l1, 0)^2 / (H + l2).
struct Cut {
  float score = -1;  ///< It is negative if no cut is allowed.
  uint32_t last_left = 0;
};

/// A row is drawn with probability p = min(1, share + sqrt(gradient_factor * g^2 + hessian_factor * h^2)).
struct RowDraw {
  float share = 1;
  float gradient_factor = 0;
  float hessian_factor = 0;
  bool reweighs = false;  ///< The derivatives of a drawn row are divided by p.
  uint32_t seed = 0;
};

struct DerivativeSums {
  double gradient_sizes = 0;
  double gradient_squares = 0;
  double hessians = 0;
  double hessian_squares = 0;

  /// Returns the mean gain of a given split that has no effect.
  [[nodiscard]] double noise_gain() const { return hessians > 0 ? gradient_squares / hessians : 0; }
};

/// TreeSHAP takes rows in tiles of this many. The arrays below hold a tile's cells for each quadrature point in turn.
inline constexpr size_t kShapRows = 128;

/// A value that depends on whether a row meets the conditions on the split's feature so far, and on which way it goes.
/// It is `always + if_met * met + if_taken * taken`, where `taken` is 1 if the row meets the child's conditions too.
struct ShapTerm {
  float always = 0;
  float if_met = 0;
  float if_taken = 0;
};

/// One split of a tree, as TreeSHAP goes through it.
struct ShapSplit {
  struct Point {
    std::array<ShapTerm, 2> factors;  ///< What each child's product is of its parent's.
    std::array<ShapTerm, 2> credits;  ///< What the feature gets of each child's sum. These have no `always`.
  };

  std::span<const Point> points;
  const float* met = nullptr;     ///< For each row, 1 or 0.
  std::array<float*, 2> taken{};  ///< For each child and row, 1 or 0.
  float* parent = nullptr;
  std::array<float*, 2> children{};
};

/// The node of a row that is of no further interest.
inline constexpr uint8_t kNoNode = 255;

struct TreeKernels {
  /// The values must not be NaN or positive infinity.
  void (*find_bins)(const float* values, size_t count, const BinEdges& edges, uint8_t* bins);
  /// Writes the node at which each row ends, for whole tiles. Column c starts at `bins + c * stride`.
  void (*route)(const BinTree& tree, const uint8_t* bins, size_t stride, size_t count, uint8_t* nodes);
  /// margins[r] += leaves[nodes[r]], for whole tiles.
  void (*add_leaves)(const uint8_t* nodes, size_t count, std::span<const float> leaves, float* margins);
  /// Lists the rows that are at `node`, among whole tiles, and returns their number. `rows` needs room for 64 more.
  size_t (*find_rows)(const uint8_t* nodes, size_t count, uint8_t node, uint16_t* rows);

  DerivativeSums (*sum_derivatives)(const float* gradients, const float* hessians, size_t count);
  /// Row r is drawn if mix32(seed + r) / 2^32 is below its probability, and its byte in `dropped` is then 0. For any
  /// other row that byte is kNoNode, and the derivatives become 0.
  void (*draw_rows)(const RowDraw& draw, size_t count, float* gradients, float* hessians, uint8_t* dropped);
  /// Multiplies the derivatives of the listed rows by their scales, and rounds and packs them.
  void (*pack_derivatives)(std::span<const uint16_t> rows, const float* gradients, const float* hessians,
                           float gradient_scale, float hessian_scale, PackedSums* packed);
  /// Returns the first of the best cuts. The left side is a prefix of `bins`, and the right side is the rest of
  /// `total`.
  Cut (*best_cut)(std::span<const PackedSums> bins, PackedSums total, const CutRules& rules);

  // These two may also compute the rows after `count`, up to kShapRows.

  /// Sets `taken` from `goes_right`, which is 1 or 0, and sets the children to the parent times their factors.
  void (*enter_split)(const ShapSplit& split, const float* goes_right, size_t count);
  /// Adds the children times their credits to `contributions`, and sets the parent to the sum of the children.
  void (*leave_split)(const ShapSplit& split, size_t count, float* contributions);
};

/// Returns the `tree` part of `reference_kernels`.
[[nodiscard]] TreeKernels reference_tree_kernels();

}  // namespace headrace
