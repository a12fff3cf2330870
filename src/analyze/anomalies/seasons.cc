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

/// A period's phases, in bins of about a step.
class Phases {
 public:
  /// Both are in steps. A period that is no whole number of them gets finer bins, if there are cycles to fill those.
  Phases(double period, double length) : period_(period) {
    const bool is_whole = std::abs(period - std::round(period)) < 1e-9 * period;
    count_ = static_cast<size_t>(
        std::clamp(std::round(period * (is_whole || period > 64 ? 1 : std::clamp(length / period / 16, 1.0, 8.0))), 1.0,
                   double{kMaxPhases}));
  }

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t of(double steps) const {
    return static_cast<size_t>(std::lround(std::fmod(steps, period_) / period_ * static_cast<double>(count_))) % count_;
  }

 private:
  double period_;
  size_t count_;
};

/// The size is a power of two.
void fourier_transform(std::vector<std::complex<double>>& values) {
  const size_t size = values.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    for (size_t bit = size / 2; ((reversed ^= bit) & bit) == 0;) bit /= 2;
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

/// The places of the highest local maxima in `[first, end)`, by `worth`.
std::vector<size_t> peaks(const std::vector<double>& curve, size_t first, size_t end, auto worth) {
  std::vector<size_t> places;
  for (size_t i = std::max<size_t>(first, 1); i < end && i + 1 < curve.size(); ++i) {
    if (curve[i] > curve[i - 1] && curve[i] >= curve[i + 1]) places.push_back(i);
  }
  std::ranges::stable_sort(places, std::greater(), worth);
  places.resize(std::min(places.size(), kPeaksTried));
  return places;
}

/// The densest stretch of a series at even steps, less its slow trend, and with its wild values clipped.
class Grid {
 public:
  explicit Grid(const Series& series) {
    const double reach = series.step * static_cast<double>(std::min(4 * series.times.size(), kMaxGridPoints) - 1);
    size_t first = 0;
    size_t count = 0;
    for (size_t from = 0, to = 0; to < series.times.size(); ++to) {
      while (series.times[to] - series.times[from] > reach) ++from;
      if (to - from >= count) std::tie(first, count) = std::pair(from, to - from + 1);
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
    // A pattern may itself be of rare peaks, so only the very highest are cut.
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    const size_t cut = sorted.size() / 200 + 1;
    for (double& value : values_)
      value = sorted.size() < 8 ? 0 : std::clamp(value, sorted[cut], sorted[sorted.size() - 1 - cut]);
  }

  [[nodiscard]] double length() const { return places_.back() + 1; }

  /// Periods, in steps, at the peaks of the spectrum and of the autocorrelation.
  [[nodiscard]] std::vector<double> candidates() const {
    std::vector<std::complex<double>> spectrum(2 * std::bit_ceil(static_cast<size_t>(length())));
    for (size_t i = 0; i < places_.size(); ++i) spectrum[static_cast<size_t>(places_[i])] = values_[i];
    fourier_transform(spectrum);
    std::vector<double> curve;
    for (std::complex<double>& part : spectrum) curve.push_back(std::sqrt((part = std::norm(part)).real()));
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

  /// How much of the sum of squares goes when each point is foretold by the others at its phase. 0 unless that is more
  /// than chance gives. With `removes`, the season is taken out.
  double gain(double period, bool removes = false) {
    if (period < 2 || kMinCycles * period > length() + 1) return 0;
    const double density = static_cast<double>(places_.size()) / length();
    std::vector<double> rest = local_means(std::max(period / 2, 5 / density));
    std::ranges::transform(values_, rest, rest.begin(), std::minus());
    const Phases phases(period, length());
    std::vector<std::pair<double, double>> totals(phases.count());  // Sum and count.
    std::vector<uint32_t> bins;
    for (size_t i = 0; i < rest.size(); ++i) {
      auto& [sum, count] = totals[bins.emplace_back(phases.of(places_[i]))];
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
      lagged += error * std::exchange(last, error);
      if (removes) values_[i] -= sum / count;
    }
    // Errors that last count as fewer points.
    const double memory = std::clamp((after + lagged) / (after - lagged + 1e-300), 1.0, period / 2);
    const double chance = 4 * std::sqrt(2 * period * density * memory) / static_cast<double>(rest.size());
    return after < before * std::max(0.97 - chance, 0.02) ? before - after : 0;
  }

  [[nodiscard]] double squares() const {
    return std::inner_product(values_.begin(), values_.end(), values_.begin(), 0.0);
  }

 private:
  /// Over `reach` steps on each side, or as many as the ends leave on both.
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
  // Less than the second is what rounding leaves of a smooth series.
  const double size = std::ranges::max(series.values, {}, [](double value) { return std::abs(value); });
  const double least_gain = std::max(1e-3 * grid.squares(), 1e-24 * size * size * grid.length());
  for (size_t round = 0; round < kMaxRounds; ++round) {
    std::vector<Candidate> found;
    const auto consider = [&](double period, bool is_preferred) {
      if (std::ranges::count(found, period, &Candidate::period) > 0) return;
      if (std::ranges::any_of(periods, [&](double known) { return divides(period, known); })) return;
      if (const double gain = grid.gain(period); gain > least_gain) found.push_back({period, gain, is_preferred});
    };
    for (const double seconds : std::span(kCalendar).first(has_dates ? kCalendar.size() : 0))
      consider(seconds / series.step, true);
    for (const double period : grid.candidates()) consider(period, false);
    if (found.empty()) break;
    // Of those that do about as well as the best: one of the calendar, or else the shortest.
    const double most = std::ranges::max(found, {}, &Candidate::gain).gain;
    const Candidate rough = std::ranges::min(found, {}, [&](const Candidate& each) {
      return std::tuple(each.gain < (each.is_preferred ? 0.8 : 0.9) * most, !each.is_preferred, each.period);
    });
    // And of those within a step of it, the best, with a slight lead for a whole one.
    const Candidate chosen = std::ranges::max(found, {}, [&](const Candidate& each) {
      const bool is_near = std::abs(each.period - rough.period) < std::min(1.0, rough.period / 20);
      return !is_near || each.is_preferred != rough.is_preferred
                 ? 0
                 : each.gain * (each.period == std::round(each.period) ? 1.02 : 1);
    });
    // A week holds its days, which have seven times the cycles to be learned from.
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
    // One wild value among just two others would move their median, so a small bin keeps the point itself.
    const size_t count = bin.size() < 4 ? bin.size() : bin.size() - 1;
    for (size_t own = 0; own < bin.size() && bin.size() > 2; ++own) {
      const auto other = [&](size_t rank) { return bin[count < bin.size() && rank >= own ? rank + 1 : rank].first; };
      season[bin[own].second] = std::midpoint(other((count - 1) / 2), other(count / 2));
    }
  }
  return season;
}

}  // namespace headrace
