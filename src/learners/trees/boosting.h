// Runs the rounds of gradient boosting, with early stopping.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>

#include "learners/trees/forest.h"
#include "train/learner.h"

namespace headrace {

struct TreeOptions {
  explicit TreeOptions(const Params& params)
      : rounds(params.optional_integer("rounds")),
        depth(params.integer("depth")),
        bins(params.integer("bins")),
        rate(params.optional_number("rate")),
        l1(params.number("l1")),
        l2(params.number("l2")),
        min_child_weight(params.number("min_child_weight")),
        row_share(params.number("subsample")),
        column_share(params.number("colsample")) {}

  std::optional<uint32_t> rounds;  ///< By default, boosting goes on until the validation loss stops improving.
  uint32_t depth;
  uint32_t bins;
  std::optional<double> rate;  ///< The default is lower if rounds are cheap and their number is not given.
  double l1;
  double l2;
  double min_child_weight;
  double row_share;     ///< The share of the rows that each round draws.
  double column_share;  ///< The share of the columns that each split draws.
};

struct TreeJob {
  Dataset& dataset;
  const Transforms& transforms;
  const LabelBinding& labels;
  const Problem& problem;
  FileStore& files;
  CurveRecorder* curve = nullptr;
};

/// The progress of boosting so far. A checkpoint holds it, and a new booster continues from the forest's margins.
struct Boosting {
  Forest forest;
  uint64_t rounds = 0;
  uint64_t best_rounds = 0;
  uint64_t stalls = 0;
  double best_loss = INFINITY;
  double mark = INFINITY;  ///< The loss at the last clear improvement.

  void judge(double loss, bool stops_early);
  void fields(auto& archive) { archive(forest, rounds, best_rounds, stalls, best_loss, mark); }
};

/// The memory that boosting would need, and the rounds and learning rate that it would use.
struct TreeOutline {
  uint64_t fixed_bytes = 0;
  uint64_t row_bytes = 0;
  uint32_t rounds = 0;  ///< It is 0 if boosting stops early by itself.
  double rate = 0;
};
[[nodiscard]] TreeOutline outline_trees(const TreeJob& job, const TreeOptions& options);

/// Adds rounds to `progress` until there are enough. The dataset may be one worker's share of the problem's rows.
void boost(Context& context, const TreeJob& job, const TreeOptions& options, Boosting& progress,
           const std::function<void()>& after_round);

}  // namespace headrace
