#pragma once

#include <cstdint>
#include <optional>

#include "learners/linear/linear_trainer.h"
#include "train/epoch_schedule.h"

namespace headrace {

/// Trains a linear model with AdaGrad, for a given number of epochs or with early stopping.
class EpochTrainer final : public LinearTrainer {
 public:
  EpochTrainer(const Workspace& workspace, const TrainSpec& spec);

  [[nodiscard]] std::optional<Pass> pass() const override;
  void consume(const Features& window) override;
  void finish_pass() override;
  [[nodiscard]] bool is_about_to_learn_validation_rows() const override {
    return schedule_.step() == EpochSchedule::Step::kTrainOnValidation;
  }
  [[nodiscard]] bool repeats() const override { return schedule_.max_epochs() > 1; }
  [[nodiscard]] TrainerState state() override;
  [[nodiscard]] TrainerState replica_state() override;
  [[nodiscard]] Contribution contribution(const Replica& replica, const Parts& start) override;
  void absorb(const Contribution& sum, uint64_t rows) override;

 private:
  [[nodiscard]] bool descends() const override { return schedule_.step() != EpochSchedule::Step::kValidate; }

  EpochSchedule schedule_;
  Pages<float> best_;
};

}  // namespace headrace
