#pragma once

#include "analyze/graph/edge_list.h"

namespace headrace {

/// Each node's neighbours, in rising order and each once. The lists stay in memory as far as the budget has room to
/// spare, and the rest in scratch space.
class Adjacency {
 public:
  /// What a pair of nodes keeps of the edges between them.
  enum class Weights : uint8_t { kNone, kLeast, kSum };
  /// It takes this much, and a hub's list this much more, for each node of the graph.
  static constexpr uint64_t kBytesPerNode = 20;

  /// The lists of some nodes in a row.
  struct Lists {
    uint32_t first = 0;
    uint32_t end = 0;
    const uint64_t* starts = nullptr;
    std::vector<uint32_t> nodes;
    std::vector<double> weights;

    [[nodiscard]] size_t start(uint32_t node) const { return starts[node] - starts[first]; }
    [[nodiscard]] std::span<const uint32_t> of(uint32_t node) const {
      return std::span(nodes).subspan(start(node), starts[node + 1] - starts[node]);
    }
  };

  /// To be filled by `add`.
  Adjacency(Context& context, size_t nodes, bool has_weights);
  /// Without self loops. An edge without a weight has 1.
  [[nodiscard]] static std::unique_ptr<Adjacency> of(const EdgeList& edges, bool both_ways, Weights weights);

  /// In rising order of both. Call `finish` after the last.
  void add(uint32_t node, uint32_t neighbour, double weight);
  void finish();

  [[nodiscard]] uint32_t nodes() const { return static_cast<uint32_t>(starts_.size() - 1); }
  [[nodiscard]] uint32_t degree(uint32_t node) const {
    return static_cast<uint32_t>(starts_[node + 1] - starts_[node]);
  }
  /// Fills `lists` from the node `first`, with at least that one, and with more while they fit in `entries`.
  void load(uint32_t first, uint64_t entries, Lists& lists) const;
  /// Visits all lists, in order and some at a time.
  void sweep(const std::function<void(const Lists&)>& visit) const;

 private:
  static constexpr size_t kPageEntries = 1U << 17;

  struct Page {
    std::vector<uint32_t> nodes;  ///< Both are empty if it is in scratch space.
    std::vector<double> weights;
    uint64_t nodes_address = 0;
    uint64_t weights_address = 0;
    Reservation memory;
  };

  Context& context_;
  const bool has_weights_;
  Pages<uint64_t> starts_;
  ScratchFile scratch_;
  std::vector<Page> pages_;
};

}  // namespace headrace
