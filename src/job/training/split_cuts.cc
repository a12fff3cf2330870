#include "job/training/split_cuts.h"

#include "job/training/key_order.h"

namespace headrace {
namespace {

SplitCuts cached(Dataset& dataset, const Digest& question, const std::function<SplitCuts()>& find) {
  return dataset.store().get_or_build_value({EntryKind::kSummary, digest_of(dataset.split_digest(), question)},
                                            "where to split " + dataset.table().files().front().name, find);
}

/// Among all but the `skipped` latest rows, the time from which on there are about `share` of them. Also counts those.
std::pair<double, uint64_t> latest(KeyOrder& times, uint64_t skipped, double share) {
  if (skipped == times.size()) return {INFINITY, 0};
  const double wanted = share * static_cast<double>(times.size() - skipped);
  const KeyOrder::Run run = times.find({skipped + static_cast<uint64_t>(wanted)})[0];
  const auto miss = [&](uint64_t rank) { return std::abs(static_cast<double>(rank - skipped) - wanted); };
  const bool may_end_before = run.first > skipped;
  const bool may_end_after = run.end < times.size();
  if (!may_end_before && !may_end_after) return {INFINITY, 0};
  const KeyOrder::Run last =
      may_end_before && (!may_end_after || miss(run.first) <= miss(run.end)) ? times.find({run.first - 1})[0] : run;
  return {std::bit_cast<double>(descending_bits(last.key)), last.end - skipped};
}

}  // namespace

SplitCuts cut_by_time(Executor& executor, const std::string& time, double test_share) {
  Dataset& dataset = executor.dataset();
  return cached(dataset, digest_of(time, test_share), [&] {
    KeyOrder times(executor, RowKey::kLateness, time);
    SplitCuts cuts = dataset.rule().cuts;
    cuts.time = time;
    uint64_t test_rows = 0;
    if (test_share > 0) std::tie(cuts.test_from, test_rows) = latest(times, 0, test_share);
    const auto [from, count] = latest(times, test_rows, kValidationShare);
    // With only a few times, the last may hold most of the rows.
    if (count * 2 <= times.size() - test_rows) cuts.validation_from = from;
    return cuts;
  });
}

SplitCuts cut_by_label(Executor& executor) {
  Dataset& dataset = executor.dataset();
  return cached(dataset, {}, [&] {
    std::map<uint32_t, uint64_t> sizes;
    for (const LabelCounts* counts : {&dataset.summary().training.labels, &dataset.summary().test_labels}) {
      for (const auto& [label, count] : counts->labels) sizes[stratum_of(label)] += count.rows;
    }
    std::vector<uint64_t> ranks;  // Of each stratum's first training row.
    uint64_t before = 0;
    for (const auto& [stratum, rows] : sizes) {
      const auto size = static_cast<double>(rows);
      ranks.push_back(std::exchange(before, before + rows) +
                      std::llround(std::min(size * dataset.rule().test_share, size - 1)));
    }
    SplitCuts cuts = dataset.rule().cuts;
    for (const KeyOrder::Run& run : KeyOrder(executor, RowKey::kDraw).find(ranks))
      cuts.strata[run.key >> 32] = static_cast<uint32_t>(run.key);
    return cuts;
  });
}

}  // namespace headrace
