// A graph's adjacency lists, which may be larger than memory.
#pragma once

#include "analyze/graph/edge_list.h"

namespace headrace {

/// Holds each node's distinct neighbours in ascending order. Lists stay in memory while the budget has room, and the
/// rest go to a scratch file.
class Adjacency {
 public:
  /// How the weights of parallel edges are combined.
  enum class Weights : uint8_t { kNone, kMin, kSum };
  /// The memory per node of the graph, which covers the offsets and the list of a hub that touches every node.
  static constexpr uint64_t kBytesPerNode = 20;

  /// The adjacency lists of the nodes in [first, end).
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

  /// Makes empty lists, to be filled by `add`.
  Adjacency(Context& context, size_t nodes, bool has_weights);
  /// Builds the lists of a graph, leaving out self loops. An unweighted edge has weight 1.
  [[nodiscard]] static std::unique_ptr<Adjacency> of(const EdgeList& edges, bool both_ways, Weights weights);

  /// Adds an edge. Edges must come sorted by node and then neighbour, and `finish` must follow the last.
  void add(uint32_t node, uint32_t neighbour, double weight);
  void finish();

  [[nodiscard]] uint32_t nodes() const { return static_cast<uint32_t>(starts_.size() - 1); }
  [[nodiscard]] uint32_t degree(uint32_t node) const {
    return static_cast<uint32_t>(starts_[node + 1] - starts_[node]);
  }
  /// Loads the list of node `first`, and those of the following nodes while the total fits in `entries` neighbours.
  void load(uint32_t first, uint64_t entries, Lists& lists) const;
  /// Visits all lists in order, a batch at a time.
  void sweep(const std::function<void(const Lists&)>& visit) const;

 private:
  static constexpr size_t kPageEntries = 1U << 17;

  struct Page {
    std::vector<uint32_t> nodes;  ///< This and `weights` are empty if the page is in the scratch file.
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
