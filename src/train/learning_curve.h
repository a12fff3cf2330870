#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "headrace/results.h"

namespace headrace {

/// Records how the loss falls, in a bounded number of points. No result depends on it, and no checkpoint holds it.
class CurveRecorder {
 public:
  /// `rows` is the number of rows in one pass.
  explicit CurveRecorder(uint64_t rows) : pass_rows_(static_cast<double>(rows)), step_(pass_rows_ / 32) {}

  /// Records rows that were just learned from. `loss` is their summed loss, or NaN if that is not known.
  void add_training(double loss, uint64_t rows) {
    seen_ += static_cast<double>(rows);
    if (std::isnan(loss)) return;
    pending_loss_ += loss;
    pending_rows_ += static_cast<double>(rows);
    if (pending_rows_ < step_) return;
    curve_.training.emplace_back(seen_ / pass_rows_, pending_loss_ / pending_rows_);
    pending_loss_ = 0;
    pending_rows_ = 0;
    if (curve_.training.size() < kMaxPoints) return;
    for (size_t i = 0; i < kMaxPoints / 2; ++i) {
      const auto [passes, later] = curve_.training[2 * i + 1];
      curve_.training[i] = {passes, (curve_.training[2 * i].second + later) / 2};
    }
    curve_.training.resize(kMaxPoints / 2);
    step_ = seen_ / (kMaxPoints / 2.0);
  }
  void add_validation(double loss, uint64_t rows) {
    curve_.validation.emplace_back(seen_ / pass_rows_, loss / static_cast<double>(rows));
  }

  [[nodiscard]] const LearningCurve& curve() const { return curve_; }

 private:
  static constexpr size_t kMaxPoints = 256;

  double pass_rows_;
  double step_;
  double seen_ = 0;
  double pending_loss_ = 0;
  double pending_rows_ = 0;
  LearningCurve curve_;
};

}  // namespace headrace
