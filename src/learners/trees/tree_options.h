// The parameters of boosting, with the defaults that follow from the table.
#pragma once

#include <cstdint>
#include <optional>
#include "train/learner.h"

namespace headrace::trees {

struct TreeOptions {
  /// Up to this many rows, a round sees them all. A larger table is taken in windows.
  static constexpr uint64_t kMaxSmallTableRows = 1U << 17;

  /// The search for the best number of rounds ends at this many nodes, so that the model's memory has a bound.
  static constexpr uint64_t kMaxSearchedNodes = 1U << 20;
  /// The rates of the rounds that early stopping keeps often add up to about this.
  static constexpr double kUsualRates = 30;

  explicit TreeOptions(const Problem& problem);

  /// Returns the options for a tree whose rows have this mean Hessian. See `Loss::has_surrogate_hessians`.
  [[nodiscard]] TreeOptions for_mean_hessian(double mean) const;
  [[nodiscard]] double leaf_value(double gradient, double hessian) const;

  /// If it is empty, the validation rows decide when to stop.
  std::optional<uint32_t> rounds;
  uint32_t depth;
  uint32_t bins;
  uint64_t round_nodes;    ///< The most nodes that a round can have.
  uint32_t sparse_inputs;  ///< The inputs that the large sparse features share.
  double rate;
  double l1;
  double l2;
  double min_child_weight;
  bool has_relative_penalties;
  double hessian_unit = 1;  ///< The Hessian that counts as one row.
  double min_gain;          ///< The least gain of a split, in units of what a given split gains from noise.
  double max_step;          ///< The largest size of a leaf, before the rate.
  /// The share of all rows that each round draws. If it is empty, the learner chooses the rows.
  std::optional<double> row_share;
  double column_share;  ///< The share of the inputs that each split draws.
  bool is_plain;        ///< There are no crosses and no linear start.
  bool uses_windows;
  bool draws_by_gradient;
  /// A split on a set of values must beat the gain that sorting their noise would give.
  bool guards_against_noise;
};

}  // namespace headrace::trees
