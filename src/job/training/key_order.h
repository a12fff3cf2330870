// The rows in the order of their times or their draws, without holding them all.
#pragma once

#include "runtime/external_sort.h"
#include "train/executor.h"

namespace headrace {

enum class RowKey : uint8_t {
  kLateness,  ///< Of the training rows that have a time: `descending_bits` of its bits.
  kDraw,      ///< Of the rows that are not skipped: `stratum_of` the label, and then the draw.
};

/// Counts the keys within each of some ranges, in buckets of equal width.
struct KeyCounts {
  static constexpr const char* kName = "splitting";

  struct Bucket {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    uint64_t count = 0;

    void merge(const Bucket& other) {
      *this = {std::min(least, other.least), std::max(most, other.most), count + other.count};
    }
    void fields(auto& archive) { archive(least, most, count); }
  };
  struct State {
    std::vector<Bucket> buckets;

    void merge(const State& other);
    void fields(auto& archive) { archive(buckets); }
  };

  RowKey key = RowKey::kLateness;
  std::vector<Bucket> ranges;  ///< In rising order, and apart.
  uint64_t buckets_each = 0;
  std::string time;

  [[nodiscard]] State run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(key, ranges, buckets_each, time); }
};

/// Finds keys by their rank: by a sort on one machine, and by narrowing down counts on a cluster.
class KeyOrder {
 public:
  /// The rows that have one key.
  struct Run {
    uint64_t key = 0;
    uint64_t first = 0;  ///< Their ranks start here,
    uint64_t end = 0;    ///< and end before this.
  };

  /// `time` is the column that kLateness goes by.
  KeyOrder(Executor& executor, RowKey key, std::string time = "");

  [[nodiscard]] uint64_t size() const { return all_.count; }
  /// `ranks` are below `size`, and in rising order.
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
