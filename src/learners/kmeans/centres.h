// The two halves of Lloyd's algorithm: assigning rows to centres, and moving centres to the means of their rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "data/features.h"
#include "kernels/kernels.h"
#include "runtime/thread_pool.h"

namespace headrace {

/// A set of cluster centres, which finds the nearest centre for each row.
class Centres {
 public:
  /// `values` holds each centre in turn.
  Centres(const Kernels& kernels, std::span<const float> values, size_t columns);
  /// Returns the memory that `assign` needs on each thread, for `count` centres.
  [[nodiscard]] static uint64_t scratch_bytes(size_t count) { return count * kRun * sizeof(float); }

  /// Writes each row's nearest centre and its squared distance from that centre. The first centre wins a tie.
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
  /// Moves each centre that has rows to their mean. Returns the drop in the weighted sum of squared distances.
  double move(std::span<float> centres) const;
  void clear();

  std::vector<double> sums;  ///< The sums lie column after column.
  std::vector<double> weights;
};

}  // namespace headrace
