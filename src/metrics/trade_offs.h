#pragma once

#include <vector>

#include "headrace/results.h"

namespace headrace {

/// Picks enough of a classifier's thresholds to draw its ROC and precision-recall curves.
class TradeOffs {
 public:
  /// Takes the total weight of the positive and of the negative rows at or above a threshold, for falling thresholds.
  void add(double positive, double negative) {
    all_ = {positive, negative};
    // The totals are not known yet, so the steps grow with what has been seen.
    if (kept_.empty() || positive > kept_.back().positive * kGrowth || negative > kept_.back().negative * kGrowth)
      kept_.push_back(all_);
  }

  /// Returns the points of the curves, or none unless both classes occur.
  [[nodiscard]] std::vector<TradeOff> points() const {
    std::vector<TradeOff> points;
    if (all_.positive == 0 || all_.negative == 0) return points;
    const auto point_at = [&](const ClassWeights& sums) {
      return TradeOff{sums.positive / all_.positive, sums.negative / all_.negative,
                      sums.positive / (sums.positive + sums.negative)};
    };
    for (const auto& sums : kept_) {
      const TradeOff point = point_at(sums);
      if (points.empty() ||
          point.recall + point.false_alarms > points.back().recall + points.back().false_alarms + kMinStep)
        points.push_back(point);
    }
    points.push_back(point_at(all_));
    return points;
  }

 private:
  static constexpr double kGrowth = 1.005;
  static constexpr double kMinStep = 0.004;

  struct ClassWeights {
    double positive = 0;
    double negative = 0;
  };

  ClassWeights all_;
  std::vector<ClassWeights> kept_;
};

}  // namespace headrace
