// Bounded summaries whose merged result does not depend on the order of merging.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "data/hash_index.h"
#include "kernels/kernels.h"

namespace headrace {

/// The k smallest distinct hashes: every hash if there are at most k, and otherwise an estimate of their number.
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
  /// Call after the last addition, and before reading or storing.
  void finish();

  [[nodiscard]] bool is_exact() const { return ceiling_ == UINT32_MAX; }
  /// In rising order.
  [[nodiscard]] const std::vector<uint32_t>& hashes() const { return hashes_; }
  /// If not exact, its relative standard error is 1 / sqrt(k).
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

/// The rows of least priority: a uniform sample, where priorities are hashes.
class RowSample {
 public:
  RowSample() = default;
  RowSample(size_t capacity, size_t columns) : capacity_(capacity), columns_(columns) {}

  /// The slot for a row of this priority, or -1 if it is not wanted. Its cells start out missing.
  [[nodiscard]] ptrdiff_t offer(uint64_t priority) {
    return heap_.size() < capacity_ || priority < heap_.front().first ? admit(priority) : -1;
  }
  void set(size_t slot, size_t column, double value) { cells_[slot * columns_ + column] = value; }
  /// `indices` gives the place here of each of the other's columns.
  void merge(const RowSample& other, std::span<const size_t> indices);
  /// Call after the last addition, and before `column`.
  void finish();

  [[nodiscard]] size_t size() const { return heap_.size(); }
  /// One value for each row, missing ones included. A category gives its hash.
  [[nodiscard]] std::vector<double> column(size_t index) const;

  void fields(auto& archive) { archive(capacity_, columns_, heap_, cells_); }

 private:
  ptrdiff_t admit(uint64_t priority);

  uint64_t capacity_ = 0;
  uint64_t columns_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> heap_;  ///< Priority and slot.
  std::vector<double> cells_;
};

/// A sum of terms that are not negative, each rounded to 32 bits and then added exactly.
class OrderFreeSum {
 public:
  void add(double term);
  [[nodiscard]] double value() const;

 private:
  std::map<int, uint64_t> mantissas_;  ///< By exponent.
};

/// A weighted mean and spread. Unlike the others here, it must be merged in a fixed order.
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
