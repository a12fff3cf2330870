#include "train/lbfgs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "data/block.h"

namespace headrace {
namespace {

size_t depth_for(size_t size) { return fit_cells(1U << 19, size, 8, 32); }

double dot(const auto& a, const auto& b) {
  std::array<double, 4> sums{};
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    for (size_t lane = 0; lane < 4; ++lane) sums[lane] += static_cast<double>(a[i + lane]) * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += static_cast<double>(a[i]) * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace

Lbfgs::Lbfgs(size_t size)
    : l1(size),
      l2(size),
      curvature(size),
      point(size),
      depth_(depth_for(size)),
      accepted_(size),
      gradient_(size),
      direction_(size),
      moves_(depth_ * size),
      gradient_changes_(depth_ * size) {}

uint64_t Lbfgs::bytes(size_t size) { return size * ((3 + 2 * depth_for(size)) * sizeof(float) + 4 * sizeof(double)); }

void Lbfgs::restart(double tolerance, uint32_t max_evaluations) {
  search_ = {.tolerance = tolerance, .evaluations_left = max_evaluations};
}

bool Lbfgs::step(double loss, std::span<double> gradient) {
  double objective = loss;
  double promised = 0;
  for (size_t i = 0; i < point.size(); ++i) {
    objective += l2[i] / 2 * point[i] * point[i] + l1[i] * std::abs(point[i]);
    gradient[i] += l2[i] * point[i];
    promised += slope(i) * (point[i] - accepted_[i]);
  }
  const double change = objective - search_.objectives[0];
  if (search_.accepted == 0 || change <= 1e-4 * promised) {
    accept(objective, gradient);
    choose_direction();
  } else {
    // Shrink the step to the minimum of the parabola through the two objectives and the slope, within bounds.
    const double shrink = -promised / (2 * (change - promised));
    search_.length *= std::isfinite(shrink) ? std::clamp(shrink, 0.05, 0.5) : 0.05;
    ++search_.rejections;
  }
  const bool converged = search_.accepted >= search_.objectives.size() &&
                         search_.objectives.back() - search_.objectives[0] <= search_.tolerance * search_.objectives[0];
  if (!converged) --search_.evaluations_left;
  if (converged || search_.evaluations_left == 0 || search_.rejections > 5) {
    point = accepted_;
    return false;
  }
  move();
  return true;
}

void Lbfgs::accept(double objective, std::span<const double> gradient) {
  double along = 0;
  double across = 0;
  for (size_t i = 0; search_.accepted > 0 && i < point.size(); ++i) {
    const double gradient_change = gradient[i] - gradient_[i];
    along += gradient_change * (point[i] - accepted_[i]);
    across += gradient_change * gradient_change / (curvature[i] + l2[i]);
  }
  if (along > 1e-12 * across && across > 0) {
    ++search_.pairs;
    search_.scale = along / across;
    std::ranges::transform(point, accepted_, history(moves_, 0).begin(), std::minus());
    std::ranges::transform(gradient, gradient_, history(gradient_changes_, 0).begin(), std::minus());
  }
  accepted_ = point;
  std::ranges::copy(gradient, gradient_.begin());
  std::shift_right(search_.objectives.begin(), search_.objectives.end(), 1);
  search_.objectives[0] = objective;
  search_.rejections = 0;
  ++search_.accepted;
}

double Lbfgs::slope(size_t i) const {
  if (accepted_[i] != 0) return gradient_[i] + std::copysign(l1[i], accepted_[i]);
  if (!signs.empty() && signs[i] * gradient_[i] > 0) return 0;
  return std::copysign(std::max(0.0, std::abs(gradient_[i]) - l1[i]), gradient_[i]);
}

void Lbfgs::choose_direction() {
  const size_t size = point.size();
  const size_t pairs = std::min<size_t>(search_.pairs, depth_);
  for (size_t i = 0; i < size; ++i) direction_[i] = -slope(i);
  std::vector<double> shares(pairs);
  std::vector<double> products(pairs);
  for (size_t age = 0; age < pairs; ++age) {
    const std::span gradient_change = history(gradient_changes_, age);
    products[age] = dot(history(moves_, age), gradient_change);
    shares[age] = dot(history(moves_, age), direction_) / products[age];
    for (size_t i = 0; i < size; ++i) direction_[i] -= shares[age] * gradient_change[i];
  }
  for (size_t i = 0; i < size; ++i) direction_[i] *= search_.scale / (curvature[i] + l2[i]);
  for (size_t age = pairs; age-- > 0;) {
    const std::span earlier = history(moves_, age);
    const double share = shares[age] - dot(history(gradient_changes_, age), direction_) / products[age];
    for (size_t i = 0; i < size; ++i) direction_[i] += share * earlier[i];
  }
  for (size_t i = 0; i < size; ++i) {
    if ((l1[i] > 0 || (stops_at_zero(i) && accepted_[i] == 0)) && direction_[i] * slope(i) >= 0) direction_[i] = 0;
  }
  search_.length = pairs == 0 ? 0.2 : 1;  // Features overlap, so a full step on each at once would overshoot.
}

void Lbfgs::move() {
  for (size_t i = 0; i < point.size(); ++i) {
    point[i] = accepted_[i] + search_.length * direction_[i];
    if (stops_at_zero(i) && point[i] * accepted_[i] < 0) point[i] = 0;
  }
}

std::span<float> Lbfgs::history(std::vector<float>& all, size_t age) {
  return std::span(all).subspan((search_.pairs - 1 - age) % depth_ * point.size(), point.size());
}

void Lbfgs::add_state(TrainerState& state) {
  state.array("l1", l1).array("l2", l2).array("curvature", curvature).array("point", point);
  state.array("accepted", accepted_).array("gradient", gradient_).array("direction", direction_);
  state.array("moves", moves_).array("turns", gradient_changes_).value("line_search", search_);
}

}  // namespace headrace
