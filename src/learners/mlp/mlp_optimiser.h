// Moves a network's weights along a batch's gradients, on the CPU.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/kernels.h"
#include "learners/mlp/mlp_plan.h"
#include "runtime/os/pages.h"
#include "runtime/thread_pool.h"

namespace headrace {

struct MlpStepRates {
  AdamStep adam;
  float embedding_rate;  ///< AdaGrad's rate for the large tables.
  /// AdaGrad starts as if it had seen this much squared gradient, which damps a rare value's first steps.
  float embedding_prior;
};

/// Holds the gradients of one batch, and the optimisers' state. Adam trains the layers and the small tables, and
/// AdaGrad trains the large tables.
class MlpOptimiser {
 public:
  MlpOptimiser(ThreadPool& pool, const MlpPlan& plan);

  /// Returns where a lane sums the gradients of the layers.
  [[nodiscard]] float* layer_gradients(size_t lane) const { return &lane_gradients_[lane * layout_.layer_weights()]; }
  /// Returns where the gradients of the embeddings go, from this row of the batch on.
  [[nodiscard]] float* embedding_gradients(size_t row) const {
    return embedding_gradients_.data() + row * plan_.embedded;
  }
  /// Divides the batch's gradients by the loss scale. Returns false if they have overflowed.
  [[nodiscard]] bool unscale(const Features& batch, float factor);
  void step(const Features& batch, const MlpStepRates& rates, float* weights);

  Pages<float> moments;  ///< Adam's first moments, and then its second ones.
  Pages<float> sums;     ///< AdaGrad's sum of squared gradients for each slot.

 private:
  /// A range of a table's slots, which one thread updates.
  struct TablePart {
    size_t table;
    size_t first_slot;
    size_t end_slot;
  };

  [[nodiscard]] size_t lanes_of(const Features& batch) const;
  void step_small_table(size_t table, const Features& batch, const AdamStep& adam, float* weights);
  void step_large_table(const TablePart& part, const Features& batch, const MlpStepRates& rates, float* weights);

  ThreadPool& pool_;
  const MlpPlan& plan_;
  const MlpLayout& layout_;
  std::vector<TablePart> table_parts_;
  Pages<float> lane_gradients_;
  Pages<float> table_gradients_;
  Pages<float> embedding_gradients_;
};

}  // namespace headrace
