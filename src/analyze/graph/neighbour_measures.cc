#include <atomic>
#include <numeric>

#include "analyze/graph/adjacency.h"
#include "analyze/graph/graph_measures.h"

namespace headrace {
namespace {

constexpr uint32_t kMaxSweeps = 100;

/// The priority queue for Dijkstra's algorithm: a binary heap that holds each node at most once.
class NearestFirst {
 public:
  explicit NearestFirst(const NodeValues& distances)
      : distances_(distances), heap_(distances.size()), places_(distances.size()) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// Inserts a node, or moves it up, after its distance has fallen.
  void raise(uint32_t node) {
    size_t place = places_[node] != 0 ? places_[node] - 1 : size_++;
    for (; place > 0 && distances_[heap_[(place - 1) / 2]] > distances_[node]; place = (place - 1) / 2)
      put(heap_[(place - 1) / 2], place);
    put(node, place);
  }

  uint32_t take() {
    const uint32_t nearest = heap_[0];
    const uint32_t last = heap_[--size_];
    size_t place = 0;
    for (size_t child = 1; child < size_; child = 2 * place + 1) {
      child += child + 1 < size_ && distances_[heap_[child + 1]] < distances_[heap_[child]] ? 1 : 0;
      if (distances_[heap_[child]] >= distances_[last]) break;
      put(heap_[child], place);
      place = child;
    }
    put(last, place);
    places_[nearest] = 0;
    return nearest;
  }

 private:
  void put(uint32_t node, size_t place) {
    heap_[place] = node;
    places_[node] = static_cast<uint32_t>(place + 1);
  }

  const NodeValues& distances_;
  Pages<uint32_t> heap_;
  Pages<uint32_t> places_;  ///< Each node's index in `heap_` plus 1, or 0 if it is not there.
  size_t size_ = 0;
};

/// Finds the label with the most weight among a node's neighbours.
class LabelVote {
 public:
  explicit LabelVote(size_t nodes) : votes_(nodes) {}

  /// Returns the winning label. A tie goes to the label with the lowest `rank`.
  uint32_t winner(const Adjacency::Lists& lists, uint32_t node, const Pages<uint32_t>& labels, auto rank) {
    for (size_t i = lists.start(node); const uint32_t neighbour : lists.of(node))
      votes_[labels[neighbour]] += lists.weights[i++];
    uint32_t best = labels[node];
    double max_votes = 0;
    for (const uint32_t neighbour : lists.of(node)) {
      const uint32_t label = labels[neighbour];
      const double votes = std::exchange(votes_[label], 0);
      if (votes > max_votes || (votes == max_votes && votes > 0 && rank(label) < rank(best))) {
        best = label;
        max_votes = votes;
      }
    }
    return best;
  }

 private:
  NodeValues votes_;
};

/// Keeps each edge only at the end with fewer neighbours, so that no list is long.
std::unique_ptr<Adjacency> oriented(const EdgeList& edges) {
  Reservation room = edges.context().budget().reserve(edges.context().budget().available() / 3, "triangles");
  const std::unique_ptr<Adjacency> all = Adjacency::of(edges, true, Adjacency::Weights::kNone);
  room = {};
  auto upward = std::make_unique<Adjacency>(edges.context(), edges.nodes(), false);
  all->sweep([&](const Adjacency::Lists& lists) {
    for (uint32_t node = lists.first; node < lists.end; ++node) {
      for (const uint32_t other : lists.of(node)) {
        if (std::pair(all->degree(node), node) < std::pair(all->degree(other), other)) upward->add(node, other, 0);
      }
    }
  });
  upward->finish();
  return upward;
}

NodeValues as_values(const auto& numbers) {
  NodeValues values(numbers.size());
  std::ranges::copy(numbers.span(), values.data());
  return values;
}

}  // namespace

// The lists are loaded in batches that fit in memory. A triangle is counted from its lowest node, in the batch that
// holds the list of its middle node.
NodeValues triangles(const EdgeList& edges) {
  Context& context = edges.context();
  const std::unique_ptr<Adjacency> upward = oriented(edges);
  const Reservation memory =
      context.budget().reserve(std::max(context.budget().available() / 4 * 3, kMiB), "triangles");
  Pages<uint64_t> counts(edges.nodes());
  const auto add = [&](uint32_t node, uint64_t count) {
    std::atomic_ref(counts[node]).fetch_add(count, std::memory_order_relaxed);
  };
  for (Adjacency::Lists held; held.end < upward->nodes();) {
    held.nodes = std::vector<uint32_t>();
    upward->load(held.end, memory.bytes() / sizeof(uint32_t), held);
    const auto count_at = [&](uint32_t node, std::span<const uint32_t> own) {
      for (auto middle = std::ranges::lower_bound(own, held.first); middle != own.end() && *middle < held.end;
           ++middle) {
        const std::span<const uint32_t> theirs = held.of(*middle);
        uint64_t found = 0;
        for (size_t i = 0, j = 0; i < own.size() && j < theirs.size();) {
          const auto [ours, other] = std::pair(own[i], theirs[j]);
          if (ours == other) add(ours, 1);
          found += ours == other ? 1 : 0;
          i += ours <= other ? 1 : 0;
          j += other <= ours ? 1 : 0;
        }
        if (found == 0) continue;
        add(node, found);
        add(*middle, found);
      }
    };
    upward->sweep([&](const Adjacency::Lists& lists) {
      constexpr uint32_t kRun = 64;
      context.pool().for_each((lists.end - lists.first + kRun - 1) / kRun, context.pool().size(),
                              [&](size_t run, unsigned) {
                                const auto first = static_cast<uint32_t>(lists.first + run * kRun);
                                for (uint32_t node = first; node < std::min(first + kRun, lists.end); ++node)
                                  count_at(node, lists.of(node));
                              });
    });
  }
  return as_values(counts);
}

// Peels the nodes in the order of their remaining degrees (Batagelj and Zaversnik, 2003).
NodeValues core_numbers(const EdgeList& edges) {
  const std::unique_ptr<Adjacency> adjacency = Adjacency::of(edges, true, Adjacency::Weights::kNone);
  const size_t count = edges.nodes();
  Pages<uint32_t> left(count);
  Pages<uint32_t> starts(count + 2);  // Where the nodes of each degree start in `order`.
  Pages<uint32_t> order(count);
  Pages<uint32_t> places(count);
  for (uint32_t node = 0; node < count; ++node) {
    left[node] = adjacency->degree(node);
    ++starts[left[node]];
  }
  std::partial_sum(starts.span().begin(), starts.span().end(), starts.data());
  for (uint32_t node = 0; node < count; ++node) {
    --starts[left[node]];
    places[node] = starts[left[node]];
    order[places[node]] = node;
  }
  Adjacency::Lists lists;
  for (size_t place = 0; place < count; ++place) {
    const uint32_t node = order[place];
    adjacency->load(node, 0, lists);
    for (const uint32_t other : lists.nodes) {
      if (left[other] <= left[node]) continue;
      // Move `other` to the front of its degree's bucket, and then shift the boundary past it.
      const uint32_t front = order[starts[left[other]]];
      ++starts[left[other]];
      --left[other];
      std::swap(order[places[front]], order[places[other]]);
      std::swap(places[front], places[other]);
    }
  }
  return as_values(left);
}

IterationResult communities(const EdgeList& edges, std::optional<uint32_t> iterations) {
  const std::unique_ptr<Adjacency> adjacency = Adjacency::of(edges, true, Adjacency::Weights::kSum);
  Pages<uint32_t> labels(edges.nodes());
  Pages<uint32_t> next(edges.nodes());
  std::iota(labels.span().begin(), labels.span().end(), 0);
  LabelVote poll(edges.nodes());
  uint32_t sweeps = 0;
  for (bool has_changed = true; has_changed && sweeps < iterations.value_or(kMaxSweeps); ++sweeps) {
    has_changed = false;
    adjacency->sweep([&](const Adjacency::Lists& lists) {
      for (uint32_t node = lists.first; node < lists.end; ++node) {
        const uint32_t own = labels[node];
        // When running to convergence, a node keeps its own label at a tie, which makes the sweeps end. Other ties
        // are broken by a hash, so that no label is favoured everywhere.
        next[node] = poll.winner(lists, node, labels, [&](uint32_t label) -> uint64_t {
          if (iterations) return label;
          return label == own ? 0 : combine(node, label) | 1U;
        });
        has_changed |= next[node] != own;
        if (!iterations) labels[node] = next[node];
      }
    });
    std::swap(labels, next);
  }
  if (iterations) return {as_values(labels), sweeps};
  // Relabel each community by its lowest-numbered node.
  for (auto node = static_cast<uint32_t>(labels.size()); node-- > 0;) next[labels[node]] = node;
  for (uint32_t& label : labels.span()) label = next[label];
  return {as_values(labels), sweeps};
}

NodeValues distances(const EdgeList& edges, uint32_t start, bool is_undirected, bool is_weighted) {
  const auto adjacency =
      Adjacency::of(edges, is_undirected, is_weighted ? Adjacency::Weights::kMin : Adjacency::Weights::kNone);
  NodeValues found(edges.nodes());
  std::ranges::fill(found.span(), NAN);
  found[start] = 0;
  NearestFirst waiting(found);
  Adjacency::Lists lists;
  for (waiting.raise(start); !waiting.empty();) {
    const uint32_t node = waiting.take();
    adjacency->load(node, 0, lists);
    for (size_t i = 0; i < lists.nodes.size(); ++i) {
      const double distance = found[node] + (is_weighted ? lists.weights[i] : 1);
      if (distance >= found[lists.nodes[i]]) continue;
      found[lists.nodes[i]] = distance;
      waiting.raise(lists.nodes[i]);
    }
  }
  return found;
}

}  // namespace headrace
