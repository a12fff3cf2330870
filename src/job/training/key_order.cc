#include "job/training/key_order.h"

namespace headrace {
namespace {

constexpr uint64_t kMaxBuckets = 1U << 16;

void for_each_key(Dataset& dataset, RowKey key, const std::string& time, const std::function<void(uint64_t)>& take) {
  const auto make = [key](const Splitter& splitter, std::vector<uint64_t>& keys) {
    for (size_t row = 0; row < splitter.sides().size(); ++row) {
      if (key == RowKey::kLateness && is_training(splitter.sides()[row]) && !std::isnan(splitter.times()[row]))
        keys.push_back(descending_bits(std::bit_cast<uint64_t>(splitter.times()[row])));
      if (key == RowKey::kDraw && splitter.sides()[row] != Side::kSkipped)
        keys.push_back(uint64_t{stratum_of(splitter.labels()[row])} << 32 | splitter.draws()[row]);
    }
  };
  dataset.for_each_row_key(time, make, take);
}

}  // namespace

void KeyCounts::State::merge(const State& other) {
  for (size_t b = 0; b < buckets.size(); ++b) buckets[b].merge(other.buckets[b]);
}

KeyCounts::State KeyCounts::run(Context& /*context*/, Dataset& dataset) const {
  State state{std::vector<Bucket>(ranges.size() * buckets_each)};
  for_each_key(dataset, key, time, [&](uint64_t value) {
    const auto range = std::ranges::lower_bound(ranges, value, {}, &Bucket::max);
    if (range == ranges.end() || value < range->min) return;
    const uint64_t width = (range->max - range->min) / buckets_each + 1;
    state.buckets[(range - ranges.begin()) * buckets_each + (value - range->min) / width].merge({value, value, 1});
  });
  return state;
}

KeyOrder::KeyOrder(Executor& executor, RowKey key, std::string time)
    : executor_(executor), key_(key), time_(std::move(time)) {
  if (!executor.can_sort_rows()) {
    for (const KeyCounts::Bucket& half : executor.aggregate(KeyCounts{key, {{0, UINT64_MAX}}, 2, time_}).buckets)
      all_.merge(half);
    return;
  }
  Dataset& dataset = executor.dataset();
  ExternalSort<uint64_t>& sorted = sorted_.emplace(executor.context(), dataset.totals().rows.total(), "splitting");
  for_each_key(dataset, key, time_, [&](uint64_t value) {
    sorted.add(value);
    ++all_.count;
  });
}

std::vector<KeyOrder::Run> KeyOrder::find(const std::vector<uint64_t>& ranks) {
  if (!sorted_) return narrow_down(ranks);
  std::vector<Run> found;
  Run run;
  const auto finish_run = [&] {
    while (found.size() < ranks.size() && ranks[found.size()] < run.end) found.push_back(run);
  };
  sorted_->ascend([&](uint64_t value) {
    if (value != run.key) {
      finish_run();
      run = {value, run.end, run.end};
    }
    ++run.end;
  });
  finish_run();
  return found;
}

std::vector<KeyOrder::Run> KeyOrder::narrow_down(const std::vector<uint64_t>& ranks) {
  // What is known of the key at one rank.
  struct Bounds {
    KeyCounts::Bucket range;  // The key lies in this range.
    uint64_t below = 0;       // The number of keys below the range.
  };
  std::vector<Bounds> known(ranks.size(), Bounds{all_, 0});
  while (std::ranges::any_of(known, [](const Bounds& item) { return item.range.min < item.range.max; })) {
    KeyCounts question{.key = key_, .time = time_};
    for (const auto& [range, below] : known) {
      if (question.ranges.empty() || question.ranges.back().min != range.min) question.ranges.push_back(range);
    }
    question.buckets_each = std::max<uint64_t>(kMaxBuckets / question.ranges.size(), 2);
    const KeyCounts::State counts = executor_.aggregate(question);
    for (size_t r = 0; r < ranks.size(); ++r) {
      auto& [range, below] = known[r];
      const auto asked = std::ranges::find(question.ranges, range.min, &KeyCounts::Bucket::min);
      size_t bucket = question.buckets_each * (asked - question.ranges.begin());
      for (; below + counts.buckets.at(bucket).count <= ranks[r]; ++bucket) below += counts.buckets[bucket].count;
      range = counts.buckets[bucket];
    }
  }
  std::vector<Run> found;
  for (const auto& [range, below] : known) found.push_back({range.min, below, below + range.count});
  return found;
}

}  // namespace headrace
