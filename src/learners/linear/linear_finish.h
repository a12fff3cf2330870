#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "learners/linear/linear_trainer.h"
#include "train/lbfgs.h"

namespace headrace {

/// Trains a linear model with one pass of AdaGrad, and then L-BFGS on all training rows until the objective stops
/// improving.
///
/// Unless penalties are given, each column gets its own L2 strength, from MacKay's evidence rule: the number of weights
/// that the data pins down, over their sum of squares. That needs no held-out rows. If errors are to be measured,
/// the validation rows join only for the last run of L-BFGS.
class FinishingTrainer final : public LinearTrainer {
 public:
  /// With more weights than this, L-BFGS's history costs more memory and time than it gains.
  static constexpr size_t kMaxWeights = 1U << 18;

  [[nodiscard]] static uint64_t finish_bytes(size_t weights) {
    return Lbfgs::bytes(weights) + weights * sizeof(double);
  }

  FinishingTrainer(const Workspace& workspace, const TrainSpec& spec);

  [[nodiscard]] std::optional<Pass> pass() const override;
  void consume(const Features& window) override;
  void finish_pass() override;
  [[nodiscard]] bool is_about_to_learn_validation_rows() const override {
    return delays_validation_ && progress_.stage == Stage::kCurvature && is_last_round();
  }
  [[nodiscard]] MeasuredRows measured_rows() const override { return {.are_like_other_rows = true}; }
  [[nodiscard]] bool repeats() const override { return true; }
  [[nodiscard]] TrainerState state() override;
  [[nodiscard]] TrainerState replica_state() override;
  [[nodiscard]] Contribution contribution(const Replica& replica, const Parts& start) override;
  void absorb(const Contribution& sum, uint64_t rows) override;

 private:
  enum class Stage : uint32_t { kWarmUp, kCurvature, kDescent, kDone };

  [[nodiscard]] bool descends() const override { return progress_.stage == Stage::kWarmUp; }
  [[nodiscard]] bool is_last_round() const { return progress_.round + 1 == rounds_; }
  [[nodiscard]] TrainingRows pass_rows() const {
    return delays_validation_ && !is_last_round() ? TrainingRows::kFit : TrainingRows::kAll;
  }
  [[nodiscard]] uint64_t pass_row_count() const { return Scan::rows_in({.rows = pass_rows()}, false, rows_); }
  void start_round();
  void choose_penalties();
  /// Calls `visit(i)` for each weight, in every output, of `terms`.
  void for_each_weight(std::span<const Term> terms, const std::function<void(size_t)>& visit) const;

  /// The rough number of multiply-adds in one pass. Large jobs get fewer rounds and a looser tolerance.
  const double work_;
  const bool delays_validation_;
  const uint32_t rounds_;
  const double min_noise_;  ///< What the loss assumes of a regression's noise, as far as the labels bear that out.
  /// Under a robust loss, coded labels have a spread of about 1. More noise than that comes from outliers alone.
  const double max_noise_;
  Reservation finish_memory_;
  Lbfgs lbfgs_;
  std::vector<double> totals_;  ///< This pass's gradient or curvature.
  double shown_loss_ = INFINITY;
  struct Progress {
    double loss = 0;
    Stage stage = Stage::kWarmUp;
    uint32_t round = 0;
    void fields(auto& archive) { archive(loss, stage, round); }
  };
  Progress progress_;
};

}  // namespace headrace
