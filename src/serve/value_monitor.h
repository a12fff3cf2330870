// Counts what a served model is asked and what it answers, so that a broken input shows in the metrics.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "model/model.h"

namespace headrace::serve {

struct ValueCounts {
  uint64_t rows = 0;
  std::vector<uint64_t> missing;  ///< For each input.
  std::vector<uint64_t> unknown;  ///< For each input, the cells that its vocabulary lacks.
  std::vector<uint64_t> classes;  ///< For each class or cluster, the rows that got it as their answer.
  /// A histogram of the first number of each answer. The last bucket has no bound.
  std::vector<uint64_t> buckets;
  double sum = 0;
};

/// Thread-safe.
class ValueMonitor {
 public:
  /// `model` must outlive the monitor.
  explicit ValueMonitor(const Model& model);

  /// Counts one request, whose rows and answers are as in a Ticket.
  void add(ByteView packed_rows, std::span<const double> answers);
  [[nodiscard]] ValueCounts counts() const;
  [[nodiscard]] const std::vector<double>& bucket_bounds() const { return bounds_; }
  /// A hashed column cannot tell which of its values are new.
  [[nodiscard]] bool knows_values(size_t input) const { return vocabularies_[input] != nullptr; }

 private:
  void count_cells(size_t input, ByteView cells, size_t rows);

  const Transforms& transforms_;
  std::vector<const CategoryFeature*> vocabularies_;  ///< For each input, a feature with a vocabulary, or null.
  const std::vector<double> bounds_;
  mutable std::mutex mutex_;
  ValueCounts counts_;
};

}  // namespace headrace::serve
