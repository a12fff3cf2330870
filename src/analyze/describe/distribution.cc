#include "analyze/describe/distribution.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace headrace {

namespace {

template <class Sum>
CentralMoments moments_of(std::span<const double> values) {
  constexpr size_t kLanes = 4;
  const auto in_lanes = [&](auto visit) {
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) visit(values[i + lane], lane);
    }
    for (; i < values.size(); ++i) visit(values[i], 0);
  };
  using Lanes = std::array<Sum, kLanes>;
  Lanes offsets{};
  Lanes squares{};
  Lanes cubes{};
  Lanes quartics{};
  std::array<double, kLanes> lows;
  lows.fill(values[0]);
  std::array<double, kLanes> highs = lows;
  const auto total = [](Lanes& lanes) { return std::reduce(lanes.begin(), lanes.end()); };
  in_lanes([&, origin = Sum{values[0]}](double x, size_t lane) {
    offsets[lane] += x - origin;
    lows[lane] = std::min(lows[lane], x);
    highs[lane] = std::max(highs[lane], x);
  });
  const auto count = static_cast<double>(values.size());
  const Sum mean = values[0] + total(offsets) / count;
  in_lanes([&](double x, size_t lane) {
    const Sum square = (x - mean) * (x - mean);
    squares[lane] += square;
    cubes[lane] += square * (x - mean);
    quartics[lane] += square * square;
  });
  return {.count = count,
          .mean = static_cast<double>(mean),
          .squares = total(squares),
          .cubes = total(cubes),
          .quartics = total(quartics),
          .min = std::ranges::min(lows),
          .max = std::ranges::max(highs)};
}

}  // namespace

CentralMoments CentralMoments::of(std::span<const double> values) {
  if (values.empty()) return {};
  const CentralMoments moments = moments_of<double>(values);
  const double span = moments.max - moments.min;
  const bool powers_fit_a_double = span == 0 || (span > 1e-60 && span < 1e60);
  return powers_fit_a_double ? moments : moments_of<long double>(values);
}

void CentralMoments::merge(const CentralMoments& other) {
  if (other.count == 0) return;
  if (count == 0) {
    *this = other;
    return;
  }
  const double total = count + other.count;
  const double ours = count / total;
  const double theirs = other.count / total;
  const long double gap = static_cast<long double>(other.mean) - mean;
  const long double spread = gap * gap * count * theirs;
  quartics += other.quartics + spread * gap * gap * (ours * ours - ours * theirs + theirs * theirs) +
              6 * gap * gap * (ours * ours * other.squares + theirs * theirs * squares) +
              4 * gap * (ours * other.cubes - theirs * cubes);
  cubes += other.cubes + spread * gap * (ours - theirs) + 3 * gap * (ours * other.squares - theirs * squares);
  squares += other.squares + spread;
  mean = static_cast<double>(mean + gap * theirs);
  count = total;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

double CentralMoments::skewness() const {
  if (count < 3) return NAN;
  return min == max ? 0 : count * std::sqrt(count - 1) / (count - 2) * cubes / std::pow(squares, 1.5);
}

double CentralMoments::kurtosis() const {
  if (count < 4) return NAN;
  return min == max ? 0
                    : (count - 1) / (count - 2) / (count - 3) *
                          (count * (count + 1) * quartics / (squares * squares) - 3 * (count - 1));
}

void RunSample::add(std::span<const double> values) {
  while (next_ < seen_ + values.size()) {
    values_.push_back(values[next_ - seen_]);
    if (values_.size() == capacity_) {
      for (size_t i = 0; i < capacity_ / 2; ++i) values_[i] = values_[2 * i + random_.below(2)];
      values_.resize(capacity_ / 2);
      stride_ *= 2;
    }
    next_ = values_.size() * stride_ + random_.below(stride_);
  }
  seen_ += values.size();
}

Quantiles::Quantiles(std::vector<Point> points) : points_(std::move(points)) { std::ranges::sort(points_); }

Quantiles::Quantiles(const RunSample& sample, double count) {
  std::vector<double> values = sample.values();
  std::ranges::sort(values);
  for (const double value : values) points_.emplace_back(value, count / static_cast<double>(values.size()));
  const auto stride = static_cast<double>(sample.stride());
  squared_strides_ = stride > 1 ? stride * count : 0;
  thinning_error_ = stride - 1;  // The last run may be incomplete.
}

void Quantiles::merge(const Quantiles& other) {
  std::vector<Point> merged(points_.size() + other.points_.size());
  std::ranges::merge(points_, other.points_, merged.begin(), {}, &Point::first, &Point::first);
  points_.clear();
  for (const Point& point : merged) {
    if (points_.empty() || points_.back().first != point.first) points_.emplace_back(point.first, 0);
    points_.back().second += point.second;
  }
  thinning_error_ += other.thinning_error_;
  squared_strides_ += other.squared_strides_;
}

void Quantiles::thin(size_t max_points) {
  if (points_.size() <= max_points) return;
  const double each = weight() / static_cast<double>(max_points);
  std::vector<Point> kept;
  double reached = 0;
  for (const auto& [value, weight] : points_) {
    const double before = std::round(reached / each);
    reached += weight;
    const double steps = std::round(reached / each) - before;
    if (steps > 0) kept.emplace_back(value, steps * each);
  }
  points_ = std::move(kept);
  thinning_error_ += each / 2;
}

double Quantiles::weight() const {
  return std::accumulate(points_.begin(), points_.end(), 0.0,
                         [](double sum, const Point& point) { return sum + point.second; });
}

double Quantiles::at(double share) const {
  if (points_.empty()) return NAN;
  const double rank = share * (weight() - 1);
  size_t i = 0;
  double end = points_[0].second;
  while (end <= rank && i + 1 < points_.size()) end += points_[++i].second;
  if (rank <= end - 1 || i + 1 == points_.size()) return points_[i].first;
  return std::lerp(points_[i].first, points_[i + 1].first, rank - (end - 1));
}

double Quantiles::rank_error() const {
  const double error = thinning_error_ + std::sqrt(squared_strides_ * std::log(2000.0) / 2);
  return error == 0 ? 0 : (error + 1) / weight();
}

Quantiles Quantiles::around(double centre) const {
  std::vector<Point> distances = points_;
  for (Point& point : distances) point.first = std::abs(point.first - centre);
  return Quantiles(std::move(distances));
}

}  // namespace headrace
