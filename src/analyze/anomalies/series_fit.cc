#include "analyze/anomalies/series_fit.h"

#include <algorithm>
#include <map>

#include "analyze/anomalies/robust.h"
#include "analyze/anomalies/seasons.h"

namespace headrace {
namespace {

constexpr size_t kMinPoints = 5;
constexpr size_t kMinWidth = 31;
/// The smallest level shift, in standard deviations of the difference between the medians before and after a point.
constexpr double kMinShift = 5;

using Values = std::vector<double>;

Values minus(std::span<const double> first, std::span<const double> second) {
  Values difference(first.size());
  std::ranges::transform(first, second, difference.begin(), std::minus());
  return difference;
}

double usual_step(std::span<const double> times) {
  Values steps = minus(times.subspan(1), times.first(times.size() - 1));
  std::erase(steps, 0.0);
  // With an odd count, the median is a step that really occurs.
  if (steps.size() % 2 == 0) steps.push_back(steps.empty() ? 1 : steps.back());
  return median_of(std::move(steps));
}

struct Shift {
  double score;
  double level_before;
};

/// Returns the index near `around` that best separates the level `before` from the level `after`.
size_t change_point(const Values& values, size_t around, size_t width, double before, double after) {
  size_t best = around - width / 2;
  double sum = 0;
  double min_sum = 0;
  for (size_t i = best; i < around + width / 2; ++i) {
    sum += std::abs(values[i] - before) - std::abs(values[i] - after);
    if (sum >= min_sum) continue;
    min_sum = sum;
    best = i + 1;
  }
  return best;
}

/// Returns the level shifts, keyed by the index of the first point of each new level.
std::map<size_t, Shift> find_shifts(const Values& values, size_t width, double negligible) {
  std::map<size_t, Shift> shifts;
  if (values.size() < 6 * width) return shifts;
  const Values levels = running_medians(values, width);
  Values jumps = minus(std::span(levels).subspan(width), std::span(levels).first(levels.size() - width));
  jumps = minus(jumps, robust_trend(jumps, 8 * width));  // A steady slope is not a shift.
  const double noise =
      robust_deviation(minus(std::span(values).subspan(1), std::span(values).first(values.size() - 1)), negligible);
  const double deviation =
      std::max({robust_deviation(jumps, negligible), 1.25 * noise / std::sqrt(static_cast<double>(width)), negligible});
  std::vector<std::pair<double, size_t>> large;
  for (size_t i = 0; i < jumps.size(); ++i) {
    if (std::abs(jumps[i]) > kMinShift * deviation) large.emplace_back(std::abs(jumps[i]) / deviation, i);
  }
  std::ranges::sort(large, std::greater());
  std::vector<int8_t> explained(jumps.size());  // The direction of a shift nearby.
  for (const auto& [score, i] : large) {
    const int8_t direction = jumps[i] > 0 ? 1 : -1;
    if (explained[i] == direction) continue;
    for (size_t j = i - std::min(i, width); j < std::min(i + width + 1, jumps.size()); ++j) {
      if (jumps[j] * direction > 0) explained[j] = direction;
    }
    shifts.try_emplace(change_point(values, i + width, 2 * width - 2, levels[i], levels[i + width]),
                       Shift{score, levels[i]});
  }
  return shifts;
}

/// Fits a separate trend to each stretch between level shifts.
Values trend_between(const Values& values, const std::map<size_t, Shift>& shifts, size_t width) {
  Values trend;
  const auto extend_to = [&](size_t end) {
    if (end > trend.size())
      std::ranges::copy(robust_trend(std::span(values).subspan(trend.size(), end - trend.size()), width),
                        std::back_inserter(trend));
  };
  for (const auto& [first, shift] : shifts) extend_to(first);
  extend_to(values.size());
  return trend;
}

}  // namespace

SeriesFit fit_series(std::span<const double> times, std::span<const double> values, bool has_dates,
                     std::span<const double> periods) {
  const size_t count = values.size();
  SeriesFit fit{std::vector<AnomalyScore>(count), {periods.begin(), periods.end()}};
  if (count < kMinPoints) return fit;
  const double step = usual_step(times);
  const size_t unfit_periods = std::erase_if(fit.periods, [&](double period) {
    return period < 2 * step || 2 * period >= times.back() - times.front() + step;
  });
  fit.lacks_period = unfit_periods > 0;
  if (periods.empty()) fit.periods = find_periods({times, values, step}, has_dates);
  size_t width = std::clamp<size_t>(count / 20, kMinWidth, 10 * kMinWidth);
  if (!fit.periods.empty()) {
    // The trend's window spans enough whole cycles of the longest period to exceed kMinWidth points.
    const double period = std::ranges::max(fit.periods);
    const auto middle = times.begin() + static_cast<ptrdiff_t>(count / 3);
    width = std::max(static_cast<size_t>(std::min(period / step, static_cast<double>(count))),
                     static_cast<size_t>(std::lower_bound(middle, times.end(), *middle + period) - middle));
    width *= kMinWidth / std::max<size_t>(width, 1) + 1;
  }
  const double negligible = 1e-12 * robust_deviation(values);

  std::vector<Values> seasons(fit.periods.size(), Values(count));
  Values adjusted(values.begin(), values.end());  // The values minus the seasons.
  Values trend = robust_trend(adjusted, width);
  const auto refit_seasons = [&] {
    for (size_t k = 0; k < seasons.size(); ++k) {
      std::ranges::transform(adjusted, seasons[k], adjusted.begin(), std::plus());
      seasons[k] = season_of({times, minus(adjusted, trend), step}, fit.periods[k]);
      adjusted = minus(adjusted, seasons[k]);
    }
  };
  refit_seasons();
  const std::map<size_t, Shift> shifts = find_shifts(adjusted, std::clamp<size_t>(width / 4, 7, 201) | 1U, negligible);
  trend = trend_between(adjusted, shifts, width);
  if (!seasons.empty()) {
    adjusted.assign(values.begin(), values.end());
    for (Values& season : seasons) season.assign(count, 0);
    refit_seasons();
    trend = trend_between(adjusted, shifts, width);
  }

  const Values residuals = minus(adjusted, trend);
  const double deviation = robust_deviation(residuals, negligible);
  for (size_t i = 0; i < count; ++i)
    fit.verdicts[i] = {deviation > 0 ? std::abs(residuals[i]) / deviation : 0, values[i] - residuals[i]};
  for (const auto& [i, shift] : shifts)
    fit.verdicts[i].offer({shift.score, values[i] - adjusted[i] + shift.level_before, 0, 1});
  return fit;
}

}  // namespace headrace
