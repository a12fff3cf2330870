#include "analyze/graph/adjacency.h"

#include <numeric>

#include "kernels/external_sort.h"

namespace headrace {
namespace {

constexpr uint64_t kKeptFree = 8 * kMiB;

struct WeightedPair {
  uint64_t pair;
  double weight;

  auto operator<=>(const WeightedPair&) const = default;
};

/// Passes the edges to `take` in sorted order. A key packs both ends, and a WeightedPair adds the weight.
template <class Key>
void sort_edges(const EdgeList& edges, bool both_ways, auto take) {
  ExternalSort<Key> sorted(edges.context(), edges.edges() * (both_ways ? 2 : 1), "sorting the edges");
  edges.for_each(1, [&](std::span<const Edge> chunk, const double* weights, unsigned) {
    for (size_t i = 0; i < chunk.size(); ++i) {
      if (chunk[i].from == chunk[i].to) continue;
      const uint64_t pair = uint64_t{chunk[i].from} << 32 | chunk[i].to;
      // Rotating by 32 bits swaps the two ends.
      for (int turn = 0; turn <= (both_ways ? 32 : 0); turn += 32) {
        if constexpr (std::is_same_v<Key, WeightedPair>) {
          sorted.add({std::rotl(pair, turn), weights[i]});
        } else {
          sorted.add(std::rotl(pair, turn));
        }
      }
    }
  });
  sorted.ascend(take);
}

}  // namespace

Adjacency::Adjacency(Context& context, size_t nodes, bool has_weights)
    : context_(context), has_weights_(has_weights), starts_(nodes + 1), scratch_(context), pages_(1) {}

std::unique_ptr<Adjacency> Adjacency::of(const EdgeList& edges, bool both_ways, Weights weights) {
  auto lists = std::make_unique<Adjacency>(edges.context(), edges.nodes(), weights != Weights::kNone);
  std::optional<WeightedPair> last;
  const auto flush = [&] {
    if (last) lists->add(last->pair >> 32, static_cast<uint32_t>(last->pair), last->weight);
  };
  const auto take = [&](const WeightedPair& next) {
    if (last && last->pair == next.pair) {
      last->weight += weights == Weights::kSum ? next.weight : 0;  // The smallest weight sorts first.
      return;
    }
    flush();
    last = next;
  };
  edges.context().timed("sort", [&] {
    if (edges.has_weights() && weights != Weights::kNone) {
      sort_edges<WeightedPair>(edges, both_ways, take);
    } else {
      sort_edges<uint64_t>(edges, both_ways, [&](uint64_t pair) { take({pair, 1}); });
    }
  });
  flush();
  lists->finish();
  return lists;
}

void Adjacency::add(uint32_t node, uint32_t neighbour, double weight) {
  Page& page = pages_.back();
  ++starts_[node + 1];
  page.nodes.push_back(neighbour);
  if (has_weights_) page.weights.push_back(weight);
  if (page.nodes.size() < kPageEntries) return;
  if (auto memory = context_.budget().try_reserve(kPageEntries * (has_weights_ ? 12 : 4), kKeptFree)) {
    page.memory = std::move(*memory);
  } else {
    page = {{},
            {},
            scratch_.append(std::as_bytes(std::span(page.nodes))),
            scratch_.append(std::as_bytes(std::span(page.weights)))};
  }
  pages_.emplace_back().nodes.reserve(kPageEntries);
  pages_.back().weights.reserve(has_weights_ ? kPageEntries : 0);
}

void Adjacency::finish() { std::partial_sum(starts_.span().begin(), starts_.span().end(), starts_.data()); }

void Adjacency::load(uint32_t first, uint64_t entries, Lists& lists) const {
  const std::span later = starts_.span().subspan(first + 2);
  const size_t more = entries == 0 ? 0 : std::ranges::upper_bound(later, starts_[first] + entries) - later.begin();
  lists.first = first;
  lists.end = static_cast<uint32_t>(first + 1 + more);
  lists.starts = starts_.data();
  lists.nodes.resize(lists.start(lists.end));
  lists.weights.resize(has_weights_ ? lists.nodes.size() : 0);
  for (size_t done = 0; done < lists.nodes.size();) {
    const Page& page = pages_[(starts_[first] + done) / kPageEntries];
    const size_t offset = (starts_[first] + done) % kPageEntries;
    const size_t count = std::min(lists.nodes.size() - done, kPageEntries - offset);
    const auto fetch = [&](const auto& held, uint64_t address, auto& out) {
      if (held.empty()) {
        scratch_.read(address + offset * sizeof(out[0]), std::as_writable_bytes(std::span(out).subspan(done, count)));
      } else {
        std::copy_n(&held[offset], count, &out[done]);
      }
    };
    fetch(page.nodes, page.nodes_address, lists.nodes);
    if (has_weights_) fetch(page.weights, page.weights_address, lists.weights);
    done += count;
  }
  context_.check_cancelled();
}

void Adjacency::sweep(const std::function<void(const Lists&)>& visit) const {
  for (Lists lists; lists.end < nodes();) {
    load(lists.end, kPageEntries, lists);
    visit(lists);
  }
}

}  // namespace headrace
