#pragma once

#include "headrace/results.h"

namespace headrace {

/// Picks enough of a classifier's thresholds to draw its ROC and precision-recall curves.
class TradeOffs {
 public:
  /// Gets the weight of the positive and negative rows down to each threshold in turn.
  void add(double positive, double negative) {
    all_ = {positive, negative};
    // The totals are not known yet, so the steps grow with what has been seen.
    if (kept_.empty() || positive > kept_.back().first * kGrowth || negative > kept_.back().second * kGrowth)
      kept_.push_back(all_);
  }

  /// Empty unless there are both classes.
  [[nodiscard]] std::vector<TradeOff> points() const {
    std::vector<TradeOff> points;
    if (all_.first == 0 || all_.second == 0) return points;
    const auto point_at = [&](const std::pair<double, double>& sums) {
      return TradeOff{sums.first / all_.first, sums.second / all_.second, sums.first / (sums.first + sums.second)};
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

  std::pair<double, double> all_;
  std::vector<std::pair<double, double>> kept_;
};

}  // namespace headrace
