// What a replica of a learner sends back from its share of a pass.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/archive.h"
#include "runtime/os/pages.h"

namespace headrace {

/// One replica's part in a round, which is the stretch of rows between two merges.
struct Replica {
  uint64_t number = 0;
  double share = 1;  ///< The replica's share of the round's rows.
};

/// What one replica has learned in a round. The contributions of all replicas are merged, and the driver's trainer
/// absorbs the result.
struct Contribution {
  // Merging adds `sums` and `moves` element by element.
  std::vector<double> sums;
  Pages<float> moves;
  /// Sampled records of `width` numbers each, sorted by their first number, highest first. Merging keeps the first
  /// `max_drawn` records.
  std::vector<float> drawn;
  uint64_t width = 1;
  uint64_t max_drawn = 0;

  /// Sorts the records in `drawn`, and drops those beyond the limit.
  void sort_and_trim_drawn();

  [[nodiscard]] Bytes encode() const;
  [[nodiscard]] static Contribution decode(ByteView bytes);
  /// Merges two encoded contributions, and returns the encoded result.
  [[nodiscard]] static Bytes merge(ByteView first, ByteView second);
};

/// Returns the stiffness of a weight, which says how strongly a replica's AdaGrad move counts when replicas merge.
///
/// The merged move is the sum of each move times its stiffness, divided by the stiffness of all replicas' rows
/// together. A rare value's moves then add up, as if they had been made in turn. A common value's moves are averaged,
/// since each replica has already brought its weight to the optimum.
///
/// `before` is the sum of squared gradients at the start of the round, and `added` is what the round added to that sum.
/// `curvature` is the second derivative of the loss over the round's rows.
inline float stiffness(float before, float added, float curvature, float rate) {
  return curvature + (std::sqrt(before) + std::sqrt(before + added)) / (2 * rate);
}

}  // namespace headrace
