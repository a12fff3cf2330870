// Sketches: summaries of bounded size that can be merged. Except for Moments, the order of merging does not matter.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "data/hash_index.h"
#include "kernels/kernels.h"

namespace headrace {

/// A k-minimum-values sketch. It keeps the k smallest distinct hashes, so it is exact for up to k values and estimates
/// their number beyond that.
class DistinctSketch {
 public:
  DistinctSketch() = default;
  explicit DistinctSketch(size_t capacity) : capacity_(capacity) {}

  void add(uint32_t hash) {
    if (hash <= ceiling_ && index_.insert(hash)) keep(hash);
  }
  /// Adds one block's cells, and returns how many were not missing.
  size_t add(const Kernels& kernels, std::span<const uint32_t> hashes);
  /// Adds hashes that differ from each other, without indexing them. Only `finish` may follow.
  void add_last(std::span<const uint32_t> hashes);
  void merge(const DistinctSketch& other);
  /// Call this after the last addition, and before reading or storing the sketch.
  void finish();

  [[nodiscard]] bool is_exact() const { return ceiling_ == UINT32_MAX; }
  /// Returns the kept hashes, which are in ascending order after `finish`.
  [[nodiscard]] const std::vector<uint32_t>& hashes() const { return hashes_; }
  /// Returns the number of distinct values. If it is an estimate, its relative standard error is 1 / sqrt(k).
  [[nodiscard]] double count() const;

  void fields(auto& archive) { archive(capacity_, ceiling_, hashes_); }

 private:
  void keep(uint32_t hash);
  void prune_roughly();
  void prune();

  uint64_t capacity_ = 0;
  uint32_t ceiling_ = UINT32_MAX;
  std::vector<uint32_t> hashes_;
  HashIndex index_;
};

/// Returns what a RowSample holds for a cell of words or for a list.
inline double sampled_length(size_t items) { return items == 0 ? kMissingNumber : static_cast<double>(items); }

/// Keeps the rows with the lowest priorities. The priorities are hashes, so the result is a uniform sample.
class RowSample {
 public:
  RowSample() = default;
  RowSample(size_t capacity, size_t columns) : capacity_(capacity), columns_(columns) {}

  /// Returns the slot for a row with this priority, or -1 if the row is not sampled. The slot's cells start out
  /// missing.
  [[nodiscard]] ptrdiff_t offer(uint64_t priority) {
    return heap_.size() < capacity_ || priority < heap_.front().first ? admit(priority) : -1;
  }
  void set(size_t slot, size_t column, double value) { cells_[slot * columns_ + column] = value; }
  /// Adds the rows of `other`, whose column c is column `indices[c]` in this sample.
  void merge(const RowSample& other, std::span<const size_t> indices);
  /// Call this after the last addition, and before `column`.
  void finish();

  /// No row with a higher priority would be sampled.
  [[nodiscard]] uint64_t max_priority() const { return heap_.size() < capacity_ ? UINT64_MAX : heap_.front().first; }
  [[nodiscard]] size_t size() const { return heap_.size(); }
  /// Returns one value for each sampled row, including missing values. A category gives its hash.
  [[nodiscard]] std::vector<double> column(size_t index) const;

  void fields(auto& archive) { archive(capacity_, columns_, heap_, cells_); }

 private:
  ptrdiff_t admit(uint64_t priority);

  uint64_t capacity_ = 0;
  uint64_t columns_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> heap_;  ///< A max-heap of each row's priority and slot.
  std::vector<double> cells_;
};

/// A sum of non-negative terms that does not depend on their order. Each term is cut to 32 significant bits, and then
/// added exactly.
class OrderFreeSum {
 public:
  void add(double term);
  [[nodiscard]] double value() const;

 private:
  std::map<int, uint64_t> mantissas_;  ///< The sum of the mantissas for each exponent.
};

/// A weighted mean and variance. Floating-point rounding means that Moments must be merged in a fixed order.
struct Moments {
  double weight = 0;
  double mean = 0;
  double squares = 0;  ///< The weighted sum of squared distances from the mean.

  [[nodiscard]] static Moments of(std::span<const double> values, std::span<const double> weights = {});
  void merge(const Moments& other);
  [[nodiscard]] double deviation() const;
  void fields(auto& archive) { archive(weight, mean, squares); }
};

}  // namespace headrace
