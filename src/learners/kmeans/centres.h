#pragma once

#include <span>
#include <vector>

#include "data/features.h"
#include "kernels/kernels.h"
#include "runtime/thread_pool.h"

namespace headrace {

/// Points among the dense features, and the one that is nearest to each row.
class Centres {
 public:
  /// `values` holds each centre in turn.
  Centres(const Kernels& kernels, std::span<const float> values, size_t columns);
  /// The most memory that `assign` takes on each thread.
  [[nodiscard]] static uint64_t scratch_bytes(size_t count) { return count * kRun * sizeof(float); }

  /// Gives each row its nearest centre, the first at a tie, and the squared distance to it.
  void assign(const Features& rows, uint32_t* nearest, float* distances) const;
  void assign(ThreadPool& pool, const Features& rows, uint32_t* nearest, float* distances) const;

 private:
  static constexpr size_t kRun = 256;

  const Kernels& kernels_;
  std::span<const float> values_;
  size_t columns_;
  std::vector<float> half_norms_;
};

/// The weighted sums of each centre's rows. Each column is summed by one thread, in row order.
struct CentreSums {
  CentreSums(size_t count, size_t columns) : sums(count * columns), weights(count) {}

  void add(ThreadPool& pool, const Features& rows, const uint32_t* nearest);
  /// Moves each centre that has rows to their mean. Returns by how much that lowers their squared distances.
  double move(std::span<float> centres) const;
  void clear();

  std::vector<double> sums;  ///< Column after column.
  std::vector<double> weights;
};

}  // namespace headrace
