#pragma once

#include "runtime/work_folder.h"
#include "train/trainer.h"

namespace headrace {

struct TreeOptions {
  std::optional<uint32_t> rounds;  ///< By default, until the validation rows stop improving.
  uint32_t depth = 6;
  uint32_t bins = 256;
  std::optional<double> rate;  ///< By default, smaller where rounds are cheap and not given.
  double l1 = 0;
  double l2 = 1;
  double min_child_weight = 1;
  double row_share = 1;     ///< That each round draws.
  double column_share = 1;  ///< That each split draws.
  bool wants_gpu = false;

  void fields(auto& archive) {
    archive(rounds, depth, bins, rate, l1, l2, min_child_weight, row_share, column_share, wants_gpu);
  }
};

struct TreeJob {
  Dataset& dataset;
  const Transforms& transforms;
  LabelBinding labels;
  const Problem& problem;
  /// Leave the validation rows out of learning even where rounds are given.
  bool spares_validation = false;
  std::function<WorkFolder&()> work_folder;
  Bytes lesson;  ///< On a cluster: what its workers make their own TreeJob from.
};

/// All that boosting has done. A checkpoint holds it, and a new booster goes on from the forest's margins.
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

/// What boosting would need, and do.
struct TreeOutline {
  uint64_t fixed_bytes = 0;
  uint64_t row_bytes = 0;
  uint32_t rounds = 0;  ///< 0 if it stops by itself.
  double rate = 0;
};
[[nodiscard]] TreeOutline outline_trees(const TreeJob& job, const TreeOptions& options);

/// Adds rounds to `progress` until there are enough. The dataset may be one worker's share of the problem's rows.
void boost(Context& context, const TreeJob& job, const TreeOptions& options, Boosting& progress,
           const std::function<void()>& after_round);

}  // namespace headrace
