// Each measure gives a number for each node. The caller has reserved `bytes_per_node` of the budget for it.
#pragma once

#include "analyze/graph/edge_list.h"
#include "headrace/analysis.h"

namespace headrace {

using NodeValues = Pages<double>;

[[nodiscard]] constexpr uint64_t bytes_per_node(GraphMeasure measure) {
  return measure == GraphMeasure::kPagerank ? 32 : measure <= GraphMeasure::kComponents ? 12 : 48;
}

// These go through the edges as they come.

enum class Ends : uint8_t { kIn, kOut, kBoth };
/// The edges at each node or, if it `weighs`, their weight.
[[nodiscard]] NodeValues degrees(const EdgeList& edges, Ends ends, bool weighs);

struct Iterated {
  NodeValues values;
  uint32_t iterations = 0;
};
/// A dead end's rank is spread over all nodes.
[[nodiscard]] Iterated pagerank(const EdgeList& edges, const GraphOptions& options);
/// The first node of each one's weak component.
[[nodiscard]] NodeValues components(const EdgeList& edges);

// These sort them by node first.

[[nodiscard]] NodeValues triangles(const EdgeList& edges);
[[nodiscard]] NodeValues core_numbers(const EdgeList& edges);
/// A node of each one's community.
[[nodiscard]] Iterated communities(const EdgeList& edges, std::optional<uint32_t> iterations);
/// In edges or, if it `weighs`, in their weights. NaN where there is no way.
[[nodiscard]] NodeValues distances(const EdgeList& edges, uint32_t start, bool is_undirected, bool weighs);

}  // namespace headrace
