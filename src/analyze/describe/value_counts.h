// Bounded counts of a column's values. A key is a number's bits or a category's hash.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/hash.h"

namespace headrace {

/// Error bounds are this many standard errors wide, so that they hold 999 times in 1,000.
inline constexpr double kBoundStandardErrors = 3.3;

/// Estimates the number of distinct keys by HyperLogLog, with Ertl's estimator (2017).
class DistinctCounter {
 public:
  DistinctCounter() = default;
  explicit DistinctCounter(size_t registers) : registers_(registers) {}

  void add(uint64_t key) {
    const uint64_t hash = mix64(key + 1);
    uint8_t& longest = registers_[hash & (registers_.size() - 1)];
    longest = std::max(longest, static_cast<uint8_t>(std::countl_zero(hash | 0xffff) + 1));
  }
  void merge(const DistinctCounter& other);
  [[nodiscard]] double count() const;
  /// Returns the error bound as a share of the count.
  [[nodiscard]] double error() const;
  void fields(auto& archive) { archive(registers_); }

 private:
  std::vector<uint8_t> registers_;
};

/// Counts each value exactly while there are at most `capacity` distinct values. Beyond that, it keeps only the
/// frequent values (Misra and Gries, 1982), and estimates the number of distinct ones.
class ValueCounts {
 public:
  struct Item {
    uint64_t key = 0;
    uint64_t count = 0;  ///< 0 in an empty slot.
    void fields(auto& archive) { archive(key, count); }
  };

  ValueCounts() = default;
  explicit ValueCounts(size_t capacity) : capacity_(capacity) {}

  void add(std::span<const uint64_t> keys);
  void merge(const ValueCounts& other);
  /// Compacts the counts for storage. Afterwards they can be read or merged into others, but not added to.
  void finish();

  [[nodiscard]] bool is_exact() const { return is_exact_; }
  /// Returns the counted values, in no particular order.
  [[nodiscard]] std::vector<Item> items() const;
  /// Returns the most by which a count may be too low. No count is too high.
  [[nodiscard]] uint64_t max_undercount() const { return max_undercount_; }
  /// Returns the sketch of the distinct values, which is valid only if the counts are not exact.
  [[nodiscard]] const DistinctCounter& distinct() const { return distinct_; }

  void fields(auto& archive) { archive(capacity_, is_exact_, max_undercount_, slots_, distinct_); }

 private:
  [[nodiscard]] Item& slot_of(uint64_t key) {
    size_t slot = (key ^ key >> 32) * 0x9e3779b97f4a7c15ULL >> shift_;
    while (slots_[slot].key != key && slots_[slot].count != 0) slot = (slot + 1) & (slots_.size() - 1);
    return slots_[slot];
  }
  void add(uint64_t key, uint64_t count) {
    Item& item = slot_of(key);
    size_ += item.count == 0 ? 1 : 0;
    item = {key, item.count + count};
    if (size_ > limit_) make_room();
  }
  void make_room();
  void stop_counting_exactly();
  void refill(const std::vector<Item>& items, size_t limit);

  uint64_t capacity_ = 0;
  bool is_exact_ = true;
  uint64_t max_undercount_ = 0;
  std::vector<Item> slots_ = std::vector<Item>(32);
  DistinctCounter distinct_;
  size_t size_ = 0;
  size_t limit_ = 8;
  int shift_ = 59;
};

}  // namespace headrace
