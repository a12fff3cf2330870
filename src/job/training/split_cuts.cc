#include "job/training/split_cuts.h"

#include "job/training/key_order.h"

namespace headrace {
namespace {

SplitCuts cached(Dataset& dataset, const Digest& question, const std::function<SplitCuts()>& find) {
  return dataset.store().get_or_build_value({EntryKind::kSummary, digest_of(dataset.split_digest(), question)},
                                            "where to split " + dataset.table().files().front().name, find);
}

/// A cut that separates the latest rows from the others. By default it takes no rows.
struct TimeCut {
  double from = INFINITY;
  uint64_t rows = 0;
};

/// Leaves out the `skipped` latest rows, and finds the cut that takes about the latest `share` of the rest.
TimeCut latest(KeyOrder& times, uint64_t skipped, double share) {
  if (skipped == times.size()) return {};
  const double wanted = share * static_cast<double>(times.size() - skipped);
  const KeyOrder::Run run = times.find({skipped + static_cast<uint64_t>(wanted)})[0];
  const auto miss = [&](uint64_t rank) { return std::abs(static_cast<double>(rank - skipped) - wanted); };
  const bool may_end_before = run.first > skipped;
  const bool may_end_after = run.end < times.size();
  if (!may_end_before && !may_end_after) return {};
  const bool ends_before = may_end_before && (!may_end_after || miss(run.first) <= miss(run.end));
  const KeyOrder::Run last = ends_before ? times.find({run.first - 1})[0] : run;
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
    if (test_share > 0) {
      const TimeCut test = latest(times, 0, test_share);
      cuts.test_from = test.from;
      test_rows = test.rows;
    }
    const TimeCut validation = latest(times, test_rows, kValidationShare);
    // If there are few distinct times, the latest may hold most of the rows.
    if (validation.rows * 2 <= times.size() - test_rows) cuts.validation_from = validation.from;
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
    std::vector<uint64_t> ranks;  // The rank of each stratum's first training row.
    uint64_t before = 0;
    for (const auto& [stratum, rows] : sizes) {
      const auto size = static_cast<double>(rows);
      ranks.push_back(before + std::llround(std::min(size * dataset.rule().test_share, size - 1)));
      before += rows;
    }
    SplitCuts cuts = dataset.rule().cuts;
    for (const KeyOrder::Run& run : KeyOrder(executor, RowKey::kDraw).find(ranks))
      cuts.strata[run.key >> 32] = static_cast<uint32_t>(run.key);
    return cuts;
  });
}

}  // namespace headrace
