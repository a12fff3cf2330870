#include "analyze/anomalies/seasons.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "analyze/anomalies/robust.h"

namespace headrace {
namespace {

constexpr double kMinCycles = 3;
constexpr size_t kMaxRounds = 3;
constexpr size_t kMaxGridPoints = 1U << 18;
constexpr size_t kMaxPhases = 1U << 14;
constexpr size_t kPeaksTried = 6;
constexpr std::array kCalendar{60.0, 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400};

/// Divides a period into bins of phase, each about one step wide.
class Phases {
 public:
  /// `period` and `length` are in steps. A short, fractional period gets finer bins if there are enough cycles.
  Phases(double period, double length) : period_(period) {
    const bool is_whole = std::abs(period - std::round(period)) < 1e-9 * period;
    const double bins_per_step = is_whole || period > 64 ? 1 : std::clamp(length / period / 16, 1.0, 8.0);
    count_ = static_cast<size_t>(std::clamp(std::round(period * bins_per_step), 1.0, double{kMaxPhases}));
  }

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t of(double steps) const {
    return static_cast<size_t>(std::lround(std::fmod(steps, period_) / period_ * static_cast<double>(count_))) % count_;
  }

 private:
  double period_;
  size_t count_;
};

/// Computes a radix-2 FFT in place. The size of `values` must be a power of two.
void fourier_transform(std::vector<std::complex<double>>& values) {
  const size_t size = values.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    // Add 1 to `reversed`, which is `i` with its bits in reverse order.
    size_t bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed ^= bit;
    if (i < reversed) std::swap(values[i], values[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const std::complex<double> turn = std::polar(1.0, -std::numbers::pi / static_cast<double>(half));
    for (size_t first = 0; first < size; first += 2 * half) {
      std::complex<double> twist = 1;
      for (size_t i = first; i < first + half; ++i, twist *= turn) {
        const std::complex<double> odd = values[i + half] * twist;
        values[i + half] = values[i] - odd;
        values[i] += odd;
      }
    }
  }
}

/// Returns the indices of the local maxima in `[first, end)` that rank highest by `worth`.
std::vector<size_t> peaks(const std::vector<double>& curve, size_t first, size_t end, auto worth) {
  std::vector<size_t> places;
  for (size_t i = std::max<size_t>(first, 1); i < end && i + 1 < curve.size(); ++i) {
    if (curve[i] > curve[i - 1] && curve[i] >= curve[i + 1]) places.push_back(i);
  }
  std::ranges::stable_sort(places, std::greater(), worth);
  places.resize(std::min(places.size(), kPeaksTried));
  return places;
}

/// The densest stretch of a series, resampled at even steps, with its slow trend removed and its outliers clipped.
class Grid {
 public:
  explicit Grid(const Series& series) {
    const double reach = series.step * static_cast<double>(std::min(4 * series.times.size(), kMaxGridPoints) - 1);
    size_t first = 0;
    size_t count = 0;
    for (size_t from = 0, to = 0; to < series.times.size(); ++to) {
      while (series.times[to] - series.times[from] > reach) ++from;
      if (to - from < count) continue;
      first = from;
      count = to - from + 1;
    }
    std::vector<double> alike;
    for (size_t i = first; i < first + count; ++i) {
      const auto place = [&](size_t point) {
        return std::round((series.times[point] - series.times[first]) / series.step);
      };
      alike.push_back(series.values[i]);
      if (i + 1 < first + count && place(i + 1) == place(i)) continue;
      places_.push_back(place(i));
      values_.push_back(median_of(std::exchange(alike, {})));
    }
    std::ranges::transform(values_, robust_trend(values_, values_.size() / 3), values_.begin(), std::minus());
    // The pattern itself may consist of rare peaks, so only the most extreme values are clipped.
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    const size_t cut = sorted.size() / 200 + 1;
    for (double& value : values_)
      value = sorted.size() < 8 ? 0 : std::clamp(value, sorted[cut], sorted[sorted.size() - 1 - cut]);
  }

  [[nodiscard]] double length() const { return places_.back() + 1; }

  /// Returns candidate periods, in steps, from the peaks of the spectrum and of the autocorrelation.
  [[nodiscard]] std::vector<double> candidates() const {
    std::vector<std::complex<double>> spectrum(2 * std::bit_ceil(static_cast<size_t>(length())));
    for (size_t i = 0; i < places_.size(); ++i) spectrum[static_cast<size_t>(places_[i])] = values_[i];
    fourier_transform(spectrum);
    std::vector<double> curve;
    for (std::complex<double>& part : spectrum) {
      part = std::norm(part);  // Transforming this power spectrum again gives the autocorrelation.
      curve.push_back(std::sqrt(part.real()));
    }
    const auto size = static_cast<double>(spectrum.size());
    std::vector<double> periods;
    // Slow wandering is strongest at low frequencies, so those count for less.
    const auto worth = [&](size_t i) { return curve[i] * std::sqrt(static_cast<double>(i)); };
    for (const size_t i :
         peaks(curve, static_cast<size_t>(kMinCycles * size / length()), spectrum.size() / 2 + 1, worth)) {
      const double offset = (curve[i + 1] - curve[i - 1]) / (2 * curve[i] - curve[i + 1] - curve[i - 1]) / 2;
      periods.push_back(size / (static_cast<double>(i) + offset));
      periods.push_back(std::round(periods.back()));
    }
    fourier_transform(spectrum);
    std::ranges::transform(spectrum, curve.begin(), [](std::complex<double> part) { return part.real(); });
    size_t dip = 1;
    while (dip + 1 < curve.size() && curve[dip + 1] < curve[dip]) ++dip;
    for (const size_t lag :
         peaks(curve, dip, static_cast<size_t>(length() / kMinCycles) + 1, [&](size_t i) { return curve[i]; }))
      periods.push_back(static_cast<double>(lag));
    return periods;
  }

  /// Returns how far the sum of squares falls when each point is predicted from the others at its phase, or 0 if chance
  /// could explain that. If `removes` is set, the season is also subtracted from the values.
  double gain(double period, bool removes = false) {
    if (period < 2 || kMinCycles * period > length() + 1) return 0;
    const double density = static_cast<double>(places_.size()) / length();
    std::vector<double> rest = local_means(std::max(period / 2, 5 / density));
    std::ranges::transform(values_, rest, rest.begin(), std::minus());
    const Phases phases(period, length());
    struct Total {
      double sum = 0;
      double count = 0;
    };
    std::vector<Total> totals(phases.count());
    std::vector<uint32_t> bins;
    for (size_t i = 0; i < rest.size(); ++i) {
      bins.push_back(phases.of(places_[i]));
      auto& [sum, count] = totals[bins.back()];
      sum += rest[i];
      ++count;
    }
    double before = 0;
    double after = 0;
    double lagged = 0;
    double last = 0;
    for (size_t i = 0; i < rest.size(); ++i) {
      const auto [sum, count] = totals[bins[i]];
      const double error = rest[i] - (count > 1 ? (sum - rest[i]) / (count - 1) : 0);
      before += rest[i] * rest[i];
      after += error * error;
      lagged += error * last;
      last = error;
      if (removes) values_[i] -= sum / count;
    }
    // Autocorrelated errors count as fewer independent points.
    const double memory = std::clamp((after + lagged) / (after - lagged + 1e-300), 1.0, period / 2);
    const double chance = 4 * std::sqrt(2 * period * density * memory) / static_cast<double>(rest.size());
    return after < before * std::max(0.97 - chance, 0.02) ? before - after : 0;
  }

  [[nodiscard]] double squares() const {
    return std::inner_product(values_.begin(), values_.end(), values_.begin(), 0.0);
  }

 private:
  /// Returns the mean within `reach` steps of each point. Near the ends, the window shrinks evenly.
  [[nodiscard]] std::vector<double> local_means(double reach) const {
    std::vector<double> sums{0};
    std::partial_sum(values_.begin(), values_.end(), std::back_inserter(sums));
    std::vector<double> means;
    size_t first = 0;
    size_t end = 0;
    for (const double place : places_) {
      const double side = std::min({reach, place, places_.back() - place});
      while (places_[first] < place - side) ++first;
      while (end < places_.size() && places_[end] <= place + side) ++end;
      means.push_back((sums[end] - sums[first]) / static_cast<double>(end - first));
    }
    return means;
  }

  std::vector<double> places_;
  std::vector<double> values_;
};

struct Candidate {
  double period;
  double gain;
  bool is_preferred;
};

bool divides(double part, double whole) { return std::abs(whole / part - std::round(whole / part)) < 0.01; }

}  // namespace

std::vector<double> find_periods(const Series& series, bool has_dates) {
  Grid grid(series);
  std::vector<double> periods;
  // The second bound is the rounding noise that detrending leaves in a smooth series.
  const double size = std::ranges::max(series.values, {}, [](double value) { return std::abs(value); });
  const double min_gain = std::max(1e-3 * grid.squares(), 1e-24 * size * size * grid.length());
  for (size_t round = 0; round < kMaxRounds; ++round) {
    std::vector<Candidate> found;
    const auto consider = [&](double period, bool is_preferred) {
      if (std::ranges::count(found, period, &Candidate::period) > 0) return;
      if (std::ranges::any_of(periods, [&](double known) { return divides(period, known); })) return;
      if (const double gain = grid.gain(period); gain > min_gain) found.push_back({period, gain, is_preferred});
    };
    for (const double seconds : std::span(kCalendar).first(has_dates ? kCalendar.size() : 0))
      consider(seconds / series.step, true);
    for (const double period : grid.candidates()) consider(period, false);
    if (found.empty()) break;
    // Among the candidates that do about as well as the best, prefer a calendar period, and then the shortest.
    const double max_gain = std::ranges::max(found, {}, &Candidate::gain).gain;
    const Candidate rough = std::ranges::min(found, {}, [&](const Candidate& each) {
      const bool is_weak = each.gain < (each.is_preferred ? 0.8 : 0.9) * max_gain;
      return std::tuple(is_weak, !each.is_preferred, each.period);
    });
    // Refine that to the best candidate within one step, slightly favouring a whole number of steps.
    const Candidate chosen = std::ranges::max(found, {}, [&](const Candidate& each) {
      const bool is_near = std::abs(each.period - rough.period) < std::min(1.0, rough.period / 20);
      if (!is_near || each.is_preferred != rough.is_preferred) return 0.0;
      return each.gain * (each.period == std::round(each.period) ? 1.02 : 1);
    });
    // Also keep a strong divisor, such as the day in a week, since it has many more cycles to be estimated from.
    std::erase_if(found, [&](const Candidate& part) {
      return part.period > chosen.period / 4.5 || !divides(part.period, chosen.period) ||
             part.gain < 0.3 * chosen.gain || part.is_preferred != chosen.is_preferred;
    });
    if (!found.empty()) periods.push_back(std::ranges::max(found, {}, &Candidate::gain).period);
    periods.push_back(chosen.period);
    grid.gain(chosen.period, true);
  }
  std::ranges::sort(periods);
  for (double& period : periods) period *= series.step;
  return periods;
}

std::vector<double> season_of(const Series& series, double period) {
  const Phases phases(period / series.step, (series.times.back() - series.times.front()) / series.step);
  std::vector<std::vector<std::pair<double, uint32_t>>> bins(phases.count());
  for (uint32_t i = 0; i < series.times.size(); ++i)
    bins[phases.of((series.times[i] - series.times.front()) / series.step)].emplace_back(series.values[i], i);
  std::vector<double> season(series.times.size());
  for (auto& bin : bins) {
    std::ranges::sort(bin);
    // One outlier among just two other points would move their median, so a small bin includes the point itself.
    const size_t count = bin.size() < 4 ? bin.size() : bin.size() - 1;
    for (size_t own = 0; own < bin.size() && bin.size() > 2; ++own) {
      const auto other = [&](size_t rank) { return bin[count < bin.size() && rank >= own ? rank + 1 : rank].first; };
      season[bin[own].second] = std::midpoint(other((count - 1) / 2), other(count / 2));
    }
  }
  return season;
}

}  // namespace headrace
