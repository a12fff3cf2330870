#include "learners/trees/monotone.h"
#include <bitset>
#include <map>

namespace headrace::trees {
namespace {

using BinMask = std::bitset<kByteValues>;
/// The bins that a node's rows may have, for each column that the path to it tests.
using Region = std::map<uint32_t, BinMask>;

struct LeafRegion {
  uint32_t node;
  Region region;
};

struct OrderedPair {
  uint32_t low;  ///< These two are places in the list of leaves. The low one always comes first in it.
  uint32_t high;
  double shift = 0;  ///< How far the projection has pushed the two apart.
};

BinMask mask_of(const BinSplit& test, std::span<const BinSet> sets) {
  BinMask mask;
  for (size_t bin = 0; bin < kByteValues; ++bin) {
    mask[bin] = test.set == BinSplit::kNoSet ? static_cast<uint8_t>(bin - test.first) < test.count
                                             : (sets[test.set][bin / 8] >> (bin % 8) & 1) != 0;
  }
  return mask;
}

/// Whether some row goes from one region to the other when only `column` changes, from one number to another.
bool are_neighbours(const Region& first, const Region& second, uint32_t column) {
  return std::ranges::all_of(first, [&](const auto& item) {
    const auto other = second.find(item.first);
    if (other == second.end()) return true;
    const auto has_numbers = [](const BinMask& mask) { return (mask >> 1).any(); };
    return item.first == column ? has_numbers(item.second) && has_numbers(other->second)
                                : (item.second & other->second).any();
  });
}

class MonotoneTree {
 public:
  MonotoneTree(const Bins& bins, Forest& forest) : bins_(bins), forest_(forest) {}

  // NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
  void collect(uint32_t index, const Region& region) {
    const Node& node = forest_.nodes[index];
    if (node.is_leaf()) return leaves_.push_back({index, region});
    const int8_t direction = bins_.first_of(node.input).direction;
    const auto first = static_cast<uint32_t>(leaves_.size());
    uint32_t middle = first;
    uint32_t column = 0;
    for (const bool goes_right : {direction < 0, direction >= 0}) {
      middle = static_cast<uint32_t>(leaves_.size());
      std::vector<BinSet> sets;
      const BinSplit test = bins_.test_of(forest_, node, goes_right, sets);
      column = test.column;
      Region narrower = region;
      narrower.try_emplace(column, BinMask().set()).first->second &= mask_of(test, sets);
      collect(node.left + (goes_right ? 1 : 0), narrower);
    }
    for (uint32_t low = first; direction != 0 && low < middle; ++low) {
      for (uint32_t high = middle; high < leaves_.size(); ++high) {
        if (are_neighbours(leaves_[low].region, leaves_[high].region, column)) pairs_.push_back({low, high});
      }
    }
  }

  // Dykstra's projections come close to the isotonic regression, and a last sweep in the leaves' order makes it exact.
  void project() {
    constexpr int kSweeps = 40;
    constexpr double kTinyCover = 1e-12;
    std::ranges::stable_sort(pairs_, {}, &OrderedPair::low);
    std::vector<double> values;
    for (const LeafRegion& leaf : leaves_) values.push_back(forest_.nodes[leaf.node].value);
    const auto looseness = [&](uint32_t leaf) { return 1 / (forest_.nodes[leaves_[leaf].node].cover + kTinyCover); };
    const auto is_violated = [&](const OrderedPair& pair) { return values[pair.low] > values[pair.high]; };
    for (int sweep = 0; sweep < kSweeps && std::ranges::any_of(pairs_, is_violated); ++sweep) {
      for (auto& [low, high, shift] : pairs_) {
        const double more = std::max((values[low] - values[high]) / (looseness(low) + looseness(high)), -shift);
        shift += more;
        values[low] -= more * looseness(low);
        values[high] += more * looseness(high);
      }
    }
    for (const OrderedPair& pair : pairs_) values[pair.high] = std::max(values[pair.high], values[pair.low]);
    for (size_t leaf = 0; leaf < leaves_.size(); ++leaf)
      forest_.nodes[leaves_[leaf].node].value = static_cast<float>(values[leaf]);
  }

 private:
  const Bins& bins_;
  Forest& forest_;
  std::vector<LeafRegion> leaves_;
  std::vector<OrderedPair> pairs_;
};

}  // namespace

void make_monotone(const Bins& bins, Forest& trees) {
  for (const uint32_t root : trees.roots) {
    MonotoneTree tree(bins, trees);
    tree.collect(root, {});
    tree.project();
  }
}

}  // namespace headrace::trees
