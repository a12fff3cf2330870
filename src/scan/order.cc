#include "scan/order.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace headrace {

std::vector<uint32_t> balanced_order(std::span<const double> ranks, Random& random) {
  constexpr size_t kStrata = 64;
  std::vector<uint32_t> by_rank(ranks.size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  random.shuffle(by_rank);
  std::ranges::stable_sort(by_rank, {}, [&](uint32_t item) { return ranks[item]; });
  const size_t stratum = ranks.size() / kStrata + 1;
  for (size_t first = 0; first < ranks.size(); first += stratum) {
    random.shuffle(std::span(by_rank).subspan(first, std::min(stratum, ranks.size() - first)));
  }
  // Multiples of the golden ratio spread neighbours as far apart as they can be.
  std::vector<double> keys(ranks.size());
  const double offset = random.unit();
  for (size_t i = 0; i < ranks.size(); ++i)
    keys[by_rank[i]] = std::fmod(offset + static_cast<double>(i) * std::numbers::phi, 1);
  std::ranges::stable_sort(by_rank, {}, [&](uint32_t item) { return keys[item]; });
  return by_rank;
}

std::vector<std::vector<uint32_t>> cut_evenly(std::span<const uint32_t> order, std::span<const double> loads) {
  double total = 0;
  for (const uint32_t item : order) total += loads[item];
  const double count = std::max(1.0, std::ceil(total));
  std::vector<std::vector<uint32_t>> groups(static_cast<size_t>(count));
  double sum = 0;
  for (const uint32_t item : order) {
    sum += loads[item];
    groups[static_cast<size_t>(total > 0 ? std::min(sum / total * count, count - 1) : 0)].push_back(item);
  }
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

std::vector<uint32_t> interleave(std::span<const uint32_t> block_rows, size_t granule, Random& random) {
  const auto runs_of = [&](uint32_t rows) { return (rows + granule - 1) / granule; };
  const auto for_each_run = [&](auto visit) {
    size_t run = 0;
    for (const uint32_t rows : block_rows) {
      for (size_t first = 0; first < rows; first += granule)
        visit(run++, static_cast<uint32_t>(std::min(granule, rows - first)));
    }
  };
  const size_t rounds = runs_of(std::ranges::max(block_rows));
  std::vector<uint32_t> starts;  // Holds each run's round at first, and its first row in the end.
  for (const uint32_t rows : block_rows) {
    const size_t runs = runs_of(rows);
    const size_t phase = random.below(rounds);
    for (size_t run = 0; run < runs; ++run) starts.push_back(static_cast<uint32_t>((run * rounds + phase) / runs));
    random.shuffle(std::span(starts).last(runs));
    if (rows % granule != 0) starts.back() = static_cast<uint32_t>(rounds);
  }
  std::vector<uint32_t> next(rounds + 2);
  for_each_run([&](size_t run, uint32_t rows) { next[starts[run] + 1] += rows; });
  std::partial_sum(next.begin(), next.end(), next.begin());
  for_each_run([&](size_t run, uint32_t rows) {
    uint32_t& round_end = next[starts[run]];
    starts[run] = round_end;
    round_end += rows;
  });
  return starts;
}

}  // namespace headrace
