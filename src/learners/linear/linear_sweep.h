#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "learners/linear/dealt_gradients.h"
#include "learners/linear/sweep_plan.h"
#include "loss/loss.h"
#include "runtime/context.h"
#include "runtime/sticky_tasks.h"
#include "runtime/worker_states.h"
#include "train/learning_curve.h"

namespace headrace {

/// Runs a linear model forward and backward over batches, with the same result for any number of threads.
///
/// Margins are frozen for a batch, and the threads take two steps for it. First each takes some weights: it updates
/// them for the batch before, and adds their shares to the margins. Those are summed in fixed point, so it does not
/// matter which thread computed which. Then each takes some rows: it adds the shares of their sparse terms and crosses,
/// and finds their derivatives. The update of such a term may be cut into buckets of weights. That changes nothing
/// either, since each weight still sees its rows in order.
class LinearSweep {
 public:
  /// Receives gradients, and the term's weights for their output. A dense term may be a part of one of the layout's.
  using Backward = std::function<void(const TermGradients&, Weight* weights)>;

  enum class Derivative : uint8_t { kFirst, kSecond };

  struct Options {
    Derivative derivative;  ///< It is the first unless it is given.
    CurveRecorder* curve;
    const Outputs* margins;  ///< If it is given, it gets each row's margins from before its own backward step.
  };

  LinearSweep(Context& context, const LinearLayout& layout, const Loss& loss, Weight* weights);

  /// Returns the summed loss, with each batch measured before its own backward step. `backward` may be empty.
  /// `batch_size` receives the number of rows done so far, and returns the most rows that the next batch may have.
  double run(const Features& rows, const std::function<size_t(size_t)>& batch_size, const Backward& backward,
             const Options& options = {});

 private:
  struct Worker {
    std::vector<float> margins;
    std::vector<uint32_t> sums;
    SlotAmountBuffer scratch;
  };

  void prepare(const Features& rows);
  [[nodiscard]] unsigned threads_for(size_t rows) { return workers_.prepare(plan_->useful_threads(rows)); }
  void step_by_weights(const Features& previous, const Features& next, const Backward& backward, bool is_second);
  /// Returns the batch's loss. `first_row` is its place among the rows of the run.
  double step_by_rows(const Features& batch, size_t first_row, const Options& options, bool has_backward);
  /// Writes the margins of some rows, which start at row `first` of their batch.
  void complete_margins(const Features& rows, size_t first, const Outputs& margins);

  Context& context_;
  const LinearLayout& layout_;
  const Loss& loss_;
  Weight* const weights_;
  const size_t max_batch_rows_;
  WorkerStates<Worker> workers_;
  std::vector<float> derivatives_;
  std::optional<SweepPlan> plan_;  ///< It is made from the first rows.
  std::optional<StickyTasks> tasks_;
  Reservation dealt_memory_;
  std::optional<DealtGradients> dealt_;  ///< It is made if the plan has buckets, and the budget has room.
  bool is_dealt_ = false;                ///< It holds the gradients of the last batch.
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
