#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "train/trainer_state.h"

namespace headrace {

/// Minimises loss(x) + sum of (l2[i] / 2 * x[i]^2 + l1[i] * |x[i]|), by preconditioned L-BFGS, in its orthant-wise form
/// (Andrew and Gao, 2007) where there is L1. The caller evaluates the loss, so that each evaluation can be a pass.
class Lbfgs {
 public:
  explicit Lbfgs(size_t size);
  [[nodiscard]] static uint64_t bytes(size_t size);

  /// The caller sets the penalties, `curvature` and `point` before it calls `restart`.
  std::vector<float> l1;
  std::vector<float> l2;
  /// For each coordinate: 1 if it may not be negative, -1 if it may not be positive, and otherwise 0. It may be empty.
  std::vector<int8_t> signs;
  std::vector<float> curvature;  ///< The loss's second derivative by each coordinate.
  /// The point at which to evaluate the loss next. Once `step` has returned false, it is the minimum.
  std::vector<double> point;

  /// Forgets the history. The search will stop once three steps together gain less than `tolerance` times the
  /// objective.
  void restart(double tolerance, uint32_t max_evaluations);
  /// Takes the loss and its gradient at `point`, and may overwrite `gradient`. Returns whether another evaluation is
  /// needed.
  bool step(double loss, std::span<double> gradient);

  void add_state(TrainerState& state);

 private:
  void accept(double objective, std::span<const double> gradient);
  /// Returns the objective's slope along coordinate i on the side where it falls, or 0 if it falls on neither side.
  [[nodiscard]] double slope(size_t i) const;
  /// Whether coordinate i stops at zero, instead of crossing it.
  [[nodiscard]] bool stops_at_zero(size_t i) const { return l1[i] > 0 || (!signs.empty() && signs[i] != 0); }
  void choose_direction();
  void move();
  [[nodiscard]] std::span<float> history(std::vector<float>& all, size_t age);

  const size_t depth_;
  std::vector<double> accepted_;
  std::vector<double> gradient_;  ///< The gradient of the loss and the L2 penalty at `accepted_`.
  std::vector<double> direction_;
  std::vector<float> moves_;
  std::vector<float> gradient_changes_;  ///< How the gradient changed over each move.
  struct LineSearch {
    std::array<double, 4> objectives{};  ///< The objectives of the last accepted points, latest first.
    double tolerance = 0;
    double length = 0;
    double scale = 1;
    uint32_t evaluations_left = 0;
    uint32_t accepted = 0;
    uint32_t pairs = 0;
    uint32_t rejections = 0;

    void fields(auto& archive) {
      for (double& objective : objectives) archive(objective);
      archive(tolerance, length, scale, evaluations_left, accepted, pairs, rejections);
    }
  };
  LineSearch search_;
};

}  // namespace headrace
