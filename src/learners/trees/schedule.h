// Decides which rows each round of boosting sees, and when to stop.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "learners/trees/trials.h"

#include "train/round_training.h"

namespace headrace::trees {

/// All that boosting has done so far. A checkpoint holds it, and on a cluster it goes from shard to shard.
struct Progress {
  static constexpr uint32_t kPartVersion = 3;

  enum class Phase : uint8_t {
    kChoosing,   ///< Short trials show which of the learned inputs help.
    kSearching,  ///< It grows on the fit rows, until the validation rows stop improving.
    kFinishing,  ///< It grows on all training rows, up to `last_round`.
    kDone,
  };

  Forest forest;
  uint64_t rounds_grown = 0;  ///< This counts those that were dropped again.
  uint64_t best_rounds = 0;   ///< The size of the forest that had the lowest validation loss.
  uint64_t stalls = 0;        ///< The rounds since the last clear improvement.
  double best_loss = INFINITY;
  double mark = INFINITY;  ///< The loss at the last clear improvement.

  std::optional<Design> design;  ///< The forest means nothing without it.
  Phase phase = Phase::kChoosing;
  uint64_t earlier_rounds = 0;  ///< The first rounds, which this run did not grow.
  uint64_t last_round = 0;
  InputChoice choice;
  uint32_t generation = 1;
  double window_rows = 0;
  double rows_grown_on = 0;  ///< The sum of all windows.
  double rows_at_mark = 0;
  double rows_at_measure = 0;
  double top_gain = 0;            ///< A moving mean of `RoundOfTrees::top_gain`, or 0 before the phase's first round.
  double last_search_gain = 0;    ///< Its value when the search ended.
  double loss = 0;                ///< The latest validation loss.
  std::vector<uint64_t> cursors;  ///< For each shard, how many chunks its windows have taken.
  /// Shards measure different rows, so each adds a shift to its loss, to go on from where the last one stopped.
  std::vector<double> loss_shifts;
  uint64_t turns = 0;
  MeasuredRows measured;  ///< Validation rows, with the margins that the search gave them.

  void fields(auto& archive) {
    archive(forest, rounds_grown, best_rounds, stalls, best_loss, mark);
    if (!archive.has_version(2)) {
      // Those trees were grown on other bins, so they count as an earlier model.
      earlier_rounds = forest.rounds();
      return;
    }
    archive(design, phase, earlier_rounds, last_round, choice, generation, window_rows, rows_grown_on, rows_at_mark,
            rows_at_measure, top_gain, last_search_gain, loss, cursors, loss_shifts, turns);
    if (archive.has_version(3)) archive(measured);
  }
};

/// Guesses the work for all of the problem's rows, from the progress on a sample of them.
[[nodiscard]] RoundForecast forecast_rounds(const Problem& problem, const Progress& progress,
                                            const BinnedTable& sample);

/// On a large table, each round grows on a window of rows, and the next window corrects its leaves. Windows start
/// small, since the first trees find their splits in few rows, and grow whenever the next one confirms too little.
class Schedule {
 public:
  Schedule(Context& context, const Problem& problem, BinnedTable& table, size_t shard, Progress& progress,
           CurveRecorder* curve);

  /// Runs the trials, grows a round, or measures the forest. If it throws, `progress` is as it was, or as after the
  /// step.
  void step();
  /// Takes steps for long enough to be worth a task on a cluster.
  void take_turn();
  /// Brings the margins of the next window up to date, while it is another shard's turn.
  void prepare_turn();

 private:
  void choose();
  void grow_round();
  [[nodiscard]] bool has_more_to_learn() const;
  [[nodiscard]] uint64_t rounds_left() const;
  [[nodiscard]] bool is_measure_due() const;
  void measure();
  void judge(double loss);
  void start_finishing();
  void reserve_forest();

  [[nodiscard]] const std::vector<uint32_t>& next_order() const;
  [[nodiscard]] size_t window_chunks() const;
  /// Returns `count` chunks, starting `skipped` after the first of the next window.
  [[nodiscard]] std::vector<uint32_t> next_chunks(size_t skipped, size_t count) const;
  [[nodiscard]] double validation_loss();

  Context& context_;
  const Problem& problem_;
  const TreeOptions options_;
  BinnedTable& table_;
  const size_t shard_;
  const size_t shards_;
  Progress& progress_;
  CurveRecorder* const curve_;
  Booster booster_;
  Reservation forest_memory_;
  ChunkOrders fit_chunks_;
  ChunkOrders all_chunks_;  ///< Its orders have the validation rows too.
};

}  // namespace headrace::trees
