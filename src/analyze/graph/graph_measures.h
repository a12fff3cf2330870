// Graph algorithms that give a number for each node. The caller must have reserved `bytes_per_node` for each node.
#pragma once

#include "analyze/graph/edge_list.h"
#include "headrace/analysis.h"

namespace headrace {

using NodeValues = Pages<double>;

[[nodiscard]] constexpr uint64_t bytes_per_node(GraphMeasure measure) {
  if (measure == GraphMeasure::kPagerank) return 32;
  return measure <= GraphMeasure::kComponents ? 12 : 48;
}

// The following measures stream the edge list.

enum class Ends : uint8_t { kIn, kOut, kBoth };
/// Returns the number of edges at each node or, if `is_weighted` is set, their total weight.
[[nodiscard]] NodeValues degrees(const EdgeList& edges, Ends ends, bool is_weighted);

struct IterationResult {
  NodeValues values;
  uint32_t iterations = 0;
};
/// Computes PageRank. The rank of a node without outgoing edges is spread over all nodes.
[[nodiscard]] IterationResult pagerank(const EdgeList& edges, const GraphOptions& options);
/// Labels each node with the lowest-numbered node of its weakly connected component.
[[nodiscard]] NodeValues components(const EdgeList& edges);

// The following measures first sort the edges into adjacency lists.

[[nodiscard]] NodeValues triangles(const EdgeList& edges);
[[nodiscard]] NodeValues core_numbers(const EdgeList& edges);
/// Finds communities by label propagation. Each node's value is the node that labels its community.
[[nodiscard]] IterationResult communities(const EdgeList& edges, std::optional<uint32_t> iterations);
/// Returns each node's shortest distance from `start`, in edges or, if `is_weighted` is set, in total weight. Nodes
/// that cannot be reached get NaN.
[[nodiscard]] NodeValues distances(const EdgeList& edges, uint32_t start, bool is_undirected, bool is_weighted);

}  // namespace headrace
