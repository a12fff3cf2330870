// What a replica of a learner sends back from its share of a pass.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "base/archive.h"
#include "runtime/os/pages.h"

namespace headrace {

/// One replica's part in a round: the rows between two merges.
struct Replica {
  uint64_t number = 0;
  double share = 1;  ///< Of the round's rows.
};

/// Those of all replicas are merged, and the driver's trainer absorbs the result.
struct Contribution {
  // These two are added up.
  std::vector<double> sums;
  Pages<float> moves;
  /// Records of `width` numbers, by falling first number. Only the first `most_drawn` are kept.
  std::vector<float> drawn;
  uint64_t width = 1;
  uint64_t most_drawn = 0;

  /// Restores the order of `drawn`, and its limit.
  void keep_best_drawn();

  [[nodiscard]] Bytes encode() const;
  [[nodiscard]] static Contribution decode(ByteView bytes);
  /// Of two that are encoded.
  [[nodiscard]] static Bytes merge(ByteView first, ByteView second);
};

/// Merges replicas' AdaGrad steps on one weight, as the sum of each move times its stiffness, over the stiffness of all
/// their rows together. A rare value's moves then add up, as if they had been made in turn, while those of a common
/// one, which each replica has already brought to its optimum, are averaged.
///
/// `before` is the sum of squared gradients that the steps started with, `curvature` that of the loss of the rows
/// since.
inline float stiffness(float before, float added, float curvature, float rate) {
  return curvature + (std::sqrt(before) + std::sqrt(before + added)) / (2 * rate);
}

/// Item `index` of an array in a message, which need not be aligned.
template <class T>
[[nodiscard]] T item_at(ByteView bytes, size_t index) {
  T item;
  std::memcpy(&item, bytes.data() + index * sizeof(T), sizeof(T));
  return item;
}

}  // namespace headrace
