#include <numeric>

#include "analyze/graph/graph_measures.h"

namespace headrace {
namespace {

/// Ranks are summed in fixed point, so it does not matter which thread had which edge.
constexpr double kRankUnit = 0x1p62;
constexpr double kTolerance = 1e-10;
constexpr uint32_t kMaxIterations = 10'000;
constexpr size_t kPrefetchedEdges = 24;

/// Calls `visit(from, to, weight)` for each edge. Undirected edges other than self loops are also visited in reverse.
void each_way(std::span<const Edge> edges, const double* weights, bool is_undirected, auto prefetch, auto visit) {
  for (size_t i = 0; i < edges.size(); ++i) {
    if (i + kPrefetchedEdges < edges.size()) prefetch(edges[i + kPrefetchedEdges].from, edges[i + kPrefetchedEdges].to);
    visit(edges[i].from, edges[i].to, weights != nullptr ? weights[i] : 1);
  }
  for (size_t i = 0; is_undirected && i < edges.size(); ++i) {
    if (i + kPrefetchedEdges < edges.size()) prefetch(edges[i + kPrefetchedEdges].to, edges[i + kPrefetchedEdges].from);
    if (edges[i].from != edges[i].to) visit(edges[i].to, edges[i].from, weights != nullptr ? weights[i] : 1);
  }
}

}  // namespace

NodeValues degrees(const EdgeList& edges, Ends ends, bool is_weighted) {
  NodeValues sums(edges.nodes());
  edges.for_each(1, [&](std::span<const Edge> chunk, const double* weights, unsigned) {
    for (size_t i = 0; i < chunk.size(); ++i) {
      if (ends != Ends::kIn) sums[chunk[i].from] += is_weighted ? weights[i] : 1;
      if (ends != Ends::kOut) sums[chunk[i].to] += is_weighted ? weights[i] : 1;
    }
  });
  return sums;
}

IterationResult pagerank(const EdgeList& edges, const GraphOptions& options) {
  Context& context = edges.context();
  const size_t count = edges.nodes();
  NodeValues outgoing(count);
  edges.for_each(1, [&](std::span<const Edge> chunk, const double* weights, unsigned) {
    each_way(
        chunk, weights, options.is_undirected, [&](uint32_t from, uint32_t) { __builtin_prefetch(&outgoing[from]); },
        [&](uint32_t from, uint32_t, double weight) { outgoing[from] += weight; });
  });
  // Each further thread needs sums of its own.
  const uint64_t thread_bytes = count * sizeof(int64_t) + EdgeList::kReaderBytes;
  const WorkerReservation workers = context.pool().reserve_helpers(edges.edges() / count + 1, thread_bytes, "PageRank");
  const unsigned helpers = workers.count - 1;
  std::vector<Pages<int64_t>> sums;
  for (size_t t = 0; t <= helpers; ++t) sums.emplace_back(count);
  NodeValues shares(count);
  IterationResult result{NodeValues(count)};
  NodeValues& ranks = result.values;
  std::ranges::fill(ranks.span(), 1 / static_cast<double>(count));
  double change = 1;
  const auto should_continue = [&] {
    if (options.iterations) return result.iterations < *options.iterations;
    return change > kTolerance && result.iterations < kMaxIterations;
  };
  for (; should_continue(); ++result.iterations) {
    double stranded = 0;
    for (size_t node = 0; node < count; ++node) {
      const bool leads_on = outgoing[node] > 1e-280;
      shares[node] = leads_on ? ranks[node] * kRankUnit / outgoing[node] : 0;
      stranded += leads_on ? 0 : ranks[node];
    }
    edges.for_each(static_cast<unsigned>(sums.size()),
                   [&](std::span<const Edge> chunk, const double* weights, unsigned worker) {
                     each_way(
                         chunk, weights, options.is_undirected,
                         [own = sums[worker].data(), given = shares.data()](uint32_t from, uint32_t to) {
                           __builtin_prefetch(given + from);
                           __builtin_prefetch(own + to, 1);
                         },
                         [own = sums[worker].data(), given = shares.data()](uint32_t from, uint32_t to, double weight) {
                           own[to] += static_cast<int64_t>(given[from] * weight);
                         });
                   });
    const double base = (1 - options.damping + options.damping * stranded) / static_cast<double>(count);
    change = 0;
    for (size_t node = 0; node < count; ++node) {
      int64_t sum = 0;
      for (Pages<int64_t>& own : sums) sum += std::exchange(own[node], 0);
      const double rank = base + options.damping * static_cast<double>(sum) / kRankUnit;
      change += std::abs(rank - ranks[node]);
      ranks[node] = rank;
    }
  }
  return result;
}

NodeValues components(const EdgeList& edges) {
  Pages<uint32_t> parents(edges.nodes());
  std::iota(parents.span().begin(), parents.span().end(), 0);
  const auto root_of = [&](uint32_t node) {
    while (parents[node] != parents[parents[node]]) {  // Path halving.
      parents[node] = parents[parents[node]];
      node = parents[node];
    }
    return parents[node];
  };
  edges.for_each(1, [&](std::span<const Edge> chunk, const double*, unsigned) {
    each_way(
        chunk, nullptr, false,
        [&](uint32_t from, uint32_t to) {
          __builtin_prefetch(&parents[from]);
          __builtin_prefetch(&parents[to]);
        },
        [&](uint32_t from, uint32_t to, double) {
          const auto [first, second] = std::pair(root_of(from), root_of(to));
          if (first != second) parents[std::max(first, second)] = std::min(first, second);
        });
  });
  NodeValues roots(edges.nodes());
  for (uint32_t node = 0; node < roots.size(); ++node) roots[node] = root_of(node);
  return roots;
}

}  // namespace headrace
