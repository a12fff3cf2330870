// Order statistics of the rows' times or random draws, computed without holding all rows in memory.
#pragma once

#include "kernels/external_sort.h"
#include "train/executor.h"

namespace headrace {

enum class RowKey : uint8_t {
  /// For each training row with a time: `descending_bits` of that time, so the latest comes first.
  kLateness,
  /// For each row that is not skipped: `stratum_of` its label in the high half, and its draw in the low.
  kDraw,
};

/// An Aggregate that divides each of some ranges into buckets of equal width, and counts the keys in each bucket.
struct KeyCounts {
  static constexpr const char* kName = "splitting";

  struct Bucket {
    uint64_t min = UINT64_MAX;
    uint64_t max = 0;
    uint64_t count = 0;

    void merge(const Bucket& other) {
      *this = {std::min(min, other.min), std::max(max, other.max), count + other.count};
    }
    void fields(auto& archive) { archive(min, max, count); }
  };
  struct State {
    std::vector<Bucket> buckets;

    void merge(const State& other);
    void fields(auto& archive) { archive(buckets); }
  };

  RowKey key = RowKey::kLateness;
  std::vector<Bucket> ranges;  ///< The ranges are disjoint, and in ascending order.
  uint64_t buckets_each = 0;
  std::string time;

  [[nodiscard]] State run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(key, ranges, buckets_each, time); }
};

/// Finds keys by their rank: by a sort on one machine, and by narrowing down counts on a cluster.
class KeyOrder {
 public:
  /// The rows that share one key.
  struct Run {
    uint64_t key = 0;
    uint64_t first = 0;  ///< The rank of the first such row.
    uint64_t end = 0;    ///< The rank after the last such row.
  };

  /// `time` names the column that kLateness orders by.
  KeyOrder(Executor& executor, RowKey key, std::string time = "");

  [[nodiscard]] uint64_t size() const { return all_.count; }
  /// Returns the Run at each of `ranks`, which must be below `size()` and in ascending order.
  [[nodiscard]] std::vector<Run> find(const std::vector<uint64_t>& ranks);

 private:
  [[nodiscard]] std::vector<Run> narrow_down(const std::vector<uint64_t>& ranks);

  Executor& executor_;
  const RowKey key_;
  const std::string time_;
  KeyCounts::Bucket all_;
  std::optional<ExternalSort<uint64_t>> sorted_;
};

}  // namespace headrace
