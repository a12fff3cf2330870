#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>

#include "base/format.h"
#include "runtime/os/pages.h"
#include "scan/scan.h"

namespace headrace {

/// Decides which pass a gradient learner makes next. Given a number of epochs, it makes that many over all training
/// rows. Otherwise it learns from the fit rows until the validation loss stops improving, goes back to the best epoch,
/// and then learns from the validation rows too.
class EpochSchedule {
 public:
  enum class Step : uint8_t { kTrainOnAll, kTrainOnFit, kValidate, kTrainOnValidation, kDone };
  /// What to do with the weights after a pass.
  enum class Action : uint8_t { kNothing, kKeepAsBest, kRestoreBest };

  /// `patience` is how many epochs in a row may fail to improve.
  EpochSchedule(std::optional<uint32_t> epochs, const RowCounts& rows, uint32_t patience,
                std::optional<uint32_t> max_epochs = {})
      : patience_(patience) {
    epochs_ = epochs.value_or(can_validate(rows) ? max_epochs.value_or(kMaxEpochs) : kEpochsWithoutValidation);
    step_ = epochs || !can_validate(rows) ? Step::kTrainOnAll : Step::kTrainOnFit;
  }

  [[nodiscard]] static bool can_validate(const RowCounts& rows) {
    return rows.of(Side::kValidation) >= kMinValidationRows && rows.of(Side::kFit) > 0;
  }
  /// Returns the patience for a learner whose validation loss is noisy. Small tables are the noisiest.
  [[nodiscard]] static uint32_t patience_for_noisy_epochs(const RowCounts& rows) {
    if (rows.training() < 100'000) return 10;
    return rows.training() < 1'000'000 ? 2 : 0;
  }

  [[nodiscard]] static Pass epoch_pass(uint32_t epoch, uint64_t seed, std::optional<uint32_t> epochs) {
    return {formatted("epoch {}{}", epoch + 1, epochs ? formatted(" of {}", *epochs) : ""), TrainingRows::kAll,
            combine(seed, epoch)};
  }

  [[nodiscard]] std::optional<Pass> pass(uint64_t seed, std::optional<uint32_t> epochs) const {
    Pass pass = epoch_pass(epoch_, seed, epochs);
    switch (step_) {
      case Step::kTrainOnAll: return pass;
      case Step::kTrainOnFit: return Pass{pass.name, TrainingRows::kFit, pass.shuffle_seed};
      case Step::kValidate: return Pass{"validating", TrainingRows::kValidation, std::nullopt};
      case Step::kTrainOnValidation: return Pass{"finishing", TrainingRows::kValidation, pass.shuffle_seed};
      case Step::kDone: break;
    }
    return std::nullopt;
  }
  [[nodiscard]] Step step() const { return step_; }
  [[nodiscard]] uint32_t epoch() const { return epoch_; }
  [[nodiscard]] uint32_t max_epochs() const { return epochs_; }

  /// The loss summed so far in the current validation pass. The trainer adds to it.
  [[nodiscard]] double& loss() { return loss_; }

  Action finish_pass() {
    if (step_ == Step::kValidate) return judge();
    if (step_ == Step::kTrainOnFit) {
      step_ = Step::kValidate;
    } else if (step_ == Step::kTrainOnValidation) {
      step_ = Step::kDone;
    } else {
      ++epoch_;
      if (epoch_ == epochs_) step_ = Step::kDone;
    }
    return Action::kNothing;
  }

  /// Finishes the pass for a learner whose weights are one array. `best` holds the best epoch's copy of them, and is
  /// freed once that epoch is known.
  void finish_pass(std::span<float> weights, Pages<float>& best) {
    const Action action = finish_pass();
    if (action == Action::kKeepAsBest) std::ranges::copy(weights, best.data());
    if (action == Action::kRestoreBest) std::ranges::copy(best.span(), weights.data());
    if (step_ >= Step::kTrainOnValidation) best = {};
  }

  void fields(auto& archive) { archive(loss_, best_loss_, patience_, epochs_, epoch_, stalls_, step_); }

 private:
  static constexpr uint32_t kMaxEpochs = 200;
  static constexpr uint32_t kEpochsWithoutValidation = 30;
  static constexpr uint64_t kMinValidationRows = 50;
  static constexpr double kMinGain = 2e-4;

  Action judge() {
    const bool is_best = loss_ < best_loss_;
    const bool has_clear_gain = loss_ < best_loss_ * (1 - kMinGain);
    stalls_ = has_clear_gain ? 0 : stalls_ + 1;
    if (is_best) best_loss_ = loss_;
    loss_ = 0;
    ++epoch_;
    const bool stops = epoch_ == epochs_ || stalls_ > patience_;
    step_ = stops ? Step::kTrainOnValidation : Step::kTrainOnFit;
    if (is_best) return Action::kKeepAsBest;
    return stops ? Action::kRestoreBest : Action::kNothing;
  }

  double loss_ = 0;
  double best_loss_ = INFINITY;
  uint32_t patience_;
  uint32_t epochs_ = 0;
  uint32_t epoch_ = 0;
  uint32_t stalls_ = 0;  ///< Epochs since the last one that improved.
  Step step_ = Step::kTrainOnAll;
};

}  // namespace headrace
