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

struct StratumSize {
  uint64_t training = 0;
  uint64_t test = 0;
};

std::map<uint32_t, StratumSize> stratum_sizes(const Dataset& dataset) {
  std::map<uint32_t, StratumSize> sizes;
  for (const auto& [label, count] : dataset.summary().training.labels.labels)
    sizes[stratum_of(label)].training += count.rows;
  for (const auto& [label, count] : dataset.summary().test_labels.labels) sizes[stratum_of(label)].test += count.rows;
  return sizes;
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

void stratify_folds(Executor& executor, std::span<Fold> folds) {
  constexpr uint64_t kDraws = uint64_t{1} << 32;
  std::vector<uint64_t> ranks;
  uint64_t before = 0;
  for (const auto& [stratum, rows] : stratum_sizes(executor.dataset())) {
    // A class's test rows have its lowest draws.
    for (size_t f = 0; f < folds.size() && rows.training > 0; ++f)
      ranks.push_back(before + rows.test + f * rows.training / folds.size());
    before += rows.test + rows.training;
  }
  const std::vector<KeyOrder::Run> starts = KeyOrder(executor, RowKey::kDraw).find(ranks);
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t f = i % folds.size();
    folds[f].strata[starts[i].key / kDraws] = {f == 0 ? 0 : starts[i].key % kDraws,
                                               f + 1 == folds.size() ? kDraws : starts[i + 1].key % kDraws};
  }
}

std::vector<double> backtest_starts(Executor& executor, const std::string& time, uint32_t count) {
  KeyOrder times(executor, RowKey::kLateness, time);
  std::vector<double> starts;
  for (uint64_t taken = 0; starts.size() < count;) {
    const TimeCut cut = latest(times, taken, 1 / static_cast<double>(count + 1 - starts.size()));
    if (cut.rows == 0) break;
    starts.insert(starts.begin(), cut.from);
    taken += cut.rows;
  }
  return starts;
}

SplitCuts cut_by_label(Executor& executor) {
  Dataset& dataset = executor.dataset();
  return cached(dataset, {}, [&] {
    std::vector<uint64_t> ranks;  // The rank of each stratum's first training row.
    uint64_t before = 0;
    for (const auto& [stratum, sides] : stratum_sizes(dataset)) {
      const uint64_t rows = sides.training + sides.test;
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
