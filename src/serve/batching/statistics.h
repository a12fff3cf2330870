#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <map>
#include <mutex>

namespace headrace {

using Clock = std::chrono::steady_clock;

[[nodiscard]] inline uint64_t nanoseconds(Clock::duration time) { return std::chrono::nanoseconds(time).count(); }
[[nodiscard]] inline Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

struct Tally {
  uint64_t count = 0;
  uint64_t sum = 0;

  void add(uint64_t value, uint64_t times = 1) {
    count += times;
    sum += value * times;
  }
};

/// Bucket b counts the values up to `kFirstBound` * 2^b that no earlier one does. The last takes all the rest.
template <uint64_t kFirstBound, size_t kBuckets>
struct Histogram : Tally {
  std::array<uint64_t, kBuckets> buckets{};

  [[nodiscard]] static uint64_t bound(size_t bucket) { return kFirstBound << bucket; }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): no value may pass the buckets by.
  void add(uint64_t value, uint64_t times = 1) {
    Tally::add(value, times);
    buckets[std::min<size_t>(std::bit_width((std::max<uint64_t>(value, 1) - 1) / kFirstBound), kBuckets - 1)] += times;
  }
};

/// In nanoseconds, from 4 microseconds to 17 seconds.
using Latencies = Histogram<4000, 24>;

/// What one version of a model has done. Times are in nanoseconds.
struct Counts {
  /// Gathering a batch's rows, predicting them, and handing out the answers.
  using Phases = std::array<Tally, 3>;

  Latencies success;  ///< Of requests, from their last byte until their answer is encoded.
  Tally failure;
  Latencies queue;
  Latencies compute;  ///< For each request, the time of its whole batch.
  Phases phases;      ///< Likewise.
  Tally cache_hit;
  Tally cache_miss;
  Histogram<1, 18> batch_rows;
  std::map<uint64_t, Phases> by_batch_rows;  ///< Sizes above 1,024 are rounded up to a power of two.
  Clock::time_point last_request;
};

/// Thread-safe.
class Statistics {
 public:
  void update(auto change) {
    const std::scoped_lock lock(mutex_);
    change(counts_);
  }
  [[nodiscard]] Counts counts() const {
    const std::scoped_lock lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

}  // namespace headrace
