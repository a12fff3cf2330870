// Counters and histograms of the requests and batches that a model has served.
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

/// Bucket b counts the values above the previous bound and up to `kFirstBound` * 2^b. The last has no upper bound.
template <uint64_t kFirstBound, size_t kBuckets>
struct Histogram : Tally {
  std::array<uint64_t, kBuckets> buckets{};

  [[nodiscard]] static uint64_t bound(size_t bucket) { return kFirstBound << bucket; }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): every value must also reach a bucket.
  void add(uint64_t value, uint64_t times = 1) {
    Tally::add(value, times);
    buckets[std::min<size_t>(std::bit_width((std::max<uint64_t>(value, 1) - 1) / kFirstBound), kBuckets - 1)] += times;
  }
};

/// A histogram of times in nanoseconds, with bounds from 4 microseconds to 17 seconds.
using Latencies = Histogram<4000, 24>;

/// The statistics of one version of a model. Times are in nanoseconds.
struct Counts {
  /// The times for gathering a batch's rows, predicting them, and handing out the answers.
  using Phases = std::array<Tally, 3>;

  Latencies success;  ///< The time from a request's last byte until its answer is encoded.
  Tally failure;
  Latencies queue;
  Latencies compute;  ///< For each request, the time of its whole batch.
  Phases phases;      ///< For each request, the phases of its whole batch.
  Tally cache_hit;
  Tally cache_miss;
  Histogram<1, 18> batch_rows;
  std::map<uint64_t, Phases> by_batch_rows;  ///< Sizes above 1,024 are rounded up to a power of two.
  Clock::time_point last_request;
};

/// Counts behind a mutex, which any thread may update or read.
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
