#include "exec/split_cuts.h"

#include "base/text.h"
#include "runtime/external_sort.h"

namespace headrace {
namespace {

constexpr uint64_t kSign = uint64_t{1} << 63;

/// An integer that sorts by falling time. It is its own inverse.
uint64_t falling(uint64_t bits) { return (bits & kSign) != 0 ? bits : ~bits & ~kSign; }

SplitCuts cached(Dataset& dataset, const Digest& question, const std::function<SplitCuts()>& find) {
  return dataset.store().get_or_build_value({EntryKind::kSummary, digest_of(dataset.split_digest(), question)},
                                            "where to split " + dataset.table().files().front().name, find);
}

/// Among the rows before `end`, the time from which on there are about `share` of them. Also counts those.
std::pair<double, uint64_t> latest(ExternalSort& times, double end, uint64_t rows, double share) {
  std::pair<double, uint64_t> best{INFINITY, 0};
  const auto miss = [&](uint64_t count) {
    return std::abs(static_cast<double>(count) - share * static_cast<double>(rows));
  };
  uint64_t later = 0;
  double previous = end;
  times.ascend([&](uint64_t key) {
    const auto time = std::bit_cast<double>(falling(key));
    if (time >= end) return;
    if (time < previous && later > 0 && (best.second == 0 || miss(later) < miss(best.second))) best = {previous, later};
    previous = time;
    ++later;
  });
  return best;
}

}  // namespace

SplitCuts cut_by_time(Context& context, Dataset& dataset, double test_share) {
  return cached(dataset, digest_of(test_share), [&] {
    ExternalSort times(context, dataset.totals().rows.training(), "splitting");
    uint64_t rows = 0;
    dataset.for_each_row_key(
        [](const Splitter& splitter, std::vector<uint64_t>& keys) {
          for (size_t row = 0; row < splitter.sides().size(); ++row) {
            if (is_training(splitter.sides()[row]) && !std::isnan(splitter.times()[row]))
              keys.push_back(falling(std::bit_cast<uint64_t>(splitter.times()[row])));
          }
        },
        [&](uint64_t key) {
          times.add(key);
          ++rows;
        });
    SplitCuts cuts = dataset.rule().cuts;
    uint64_t test_rows = 0;
    if (test_share > 0) std::tie(cuts.test_from, test_rows) = latest(times, INFINITY, rows, test_share);
    const auto [from, count] = latest(times, cuts.test_from, rows - test_rows, kValidationShare);
    // With only a few times, the last may hold most of the rows.
    if (count * 2 <= rows - test_rows) cuts.validation_from = from;
    return cuts;
  });
}

SplitCuts cut_by_label(Context& context, Dataset& dataset) {
  return cached(dataset, {}, [&] {
    ExternalSort hashes(context, dataset.totals().rows.total(), "splitting");
    std::map<uint32_t, uint64_t> sizes;
    dataset.for_each_row_key(
        [](const Splitter& splitter, std::vector<uint64_t>& keys) {
          for (size_t row = 0; row < splitter.sides().size(); ++row) {
            if (splitter.sides()[row] != Side::kSkipped)
              keys.push_back(uint64_t{stratum_of(splitter.labels()[row])} << 32 | splitter.draws()[row]);
          }
        },
        [&](uint64_t key) {
          hashes.add(key);
          ++sizes[key >> 32];
        });
    SplitCuts cuts = dataset.rule().cuts;
    uint64_t stratum = UINT64_MAX;
    int64_t left = 0;
    hashes.ascend([&](uint64_t key) {
      if (std::exchange(stratum, key >> 32) != key >> 32) {
        const auto size = static_cast<double>(sizes[stratum]);
        left = std::llround(std::min(size * dataset.rule().test_share, size - 1));
      }
      if (left-- == 0) cuts.strata[stratum] = static_cast<uint32_t>(key);
    });
    return cuts;
  });
}

}  // namespace headrace
