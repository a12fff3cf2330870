#include "model/distribution.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "prep/sample_values.h"

namespace headrace {
namespace {

/// Sorts the values, and adds up the shares of equal ones.
std::vector<ValueShare> merged(std::vector<ValueShare> values) {
  std::ranges::stable_sort(values, {}, &ValueShare::value);
  std::vector<ValueShare> distinct;
  for (const ValueShare& item : values) {
    if (distinct.empty() || distinct.back().value != item.value) distinct.push_back({item.value, 0});
    distinct.back().share += item.share;
  }
  return distinct;
}

/// Returns the value at which the shares, added up in order, reach `wanted`.
double value_at(std::span<const ValueShare> values, double wanted) {
  for (const ValueShare& item : values) {
    wanted -= item.share;
    if (wanted <= 0) return item.value;
  }
  return values.back().value;
}

/// Replaces each run of numbers whose shares add up to at most `step` by its median. Zero stays by itself.
std::vector<ValueShare> thinned(std::span<const ValueShare> numbers, double step) {
  std::vector<ValueShare> kept;
  while (!numbers.empty()) {
    size_t count = 1;
    double share = numbers[0].share;
    for (; count < numbers.size() && numbers[0].value != 0; ++count) {
      if (numbers[count].value == 0 || share + numbers[count].share > step) break;
      share += numbers[count].share;
    }
    kept.push_back({value_at(numbers.first(count), share / 2), share});
    numbers = numbers.subspan(count);
  }
  return kept;
}

double largest_gap(const Distribution& first, const Distribution& second) {
  auto next = second.values.begin();
  double gap = 0;
  double largest = 0;
  for (const ValueShare& item : first.values) {
    for (; next != second.values.end() && next->value < item.value; ++next) gap -= next->share;
    largest = std::max(largest, std::abs(gap));
    if (next != second.values.end() && next->value == item.value) gap -= (next++)->share;
    gap += item.share;
    largest = std::max(largest, std::abs(gap));
  }
  return largest;
}

}  // namespace

Distribution Distribution::of(std::span<const double> sample, bool has_categories) {
  Distribution result{has_categories, static_cast<double>(sample.size())};
  const auto present = static_cast<double>(std::ranges::count_if(sample, [](double x) { return !std::isnan(x); }));
  result.missing = sample.empty() ? 0 : 1 - present / result.rows;
  for (const ValueCount& count : count_values(sample))
    result.values.push_back({count.value, static_cast<double>(count.rows) / present});
  for (const ValueShare& item : result.values)
    result.fractions += item.value == std::floor(item.value) ? 0 : item.share;
  return result;
}

void Distribution::shrink(size_t count) {
  if (values.size() <= count) return;
  if (has_categories) {
    std::ranges::stable_sort(values, std::greater(), &ValueShare::share);
    values.resize(count);
    std::ranges::sort(values, {}, &ValueShare::value);
  } else {
    values = thinned(values, (1 - share_of(0)) / static_cast<double>(count));
  }
  values.shrink_to_fit();
}

void Distribution::blend(const Distribution& other, double share) {
  const double own_present = (1 - share) * (1 - missing);
  const double other_present = share * (1 - other.missing);
  const double present = own_present + other_present;
  for (ValueShare& item : values) item.share *= own_present / present;
  for (const ValueShare& item : other.values) values.push_back({item.value, item.share * other_present / present});
  values = merged(std::move(values));
  if (present > 0) fractions = std::lerp(fractions, other.fractions, other_present / present);
  missing = std::max(0.0, 1 - present);
  rows = 1 / (std::pow(1 - share, 2) / rows + share * share / other.rows);
}

double Distribution::share_of(double value) const {
  const auto found = std::ranges::lower_bound(values, value, {}, &ValueShare::value);
  return found != values.end() && found->value == value ? found->share : 0;
}

Distribution Distribution::without_zeros() const {
  const double others = 1 - share_of(0);
  Distribution result{.rows = present_rows() * others};
  for (const ValueShare& item : values) {
    if (item.value != 0) result.values.push_back({item.value, item.share / others});
  }
  return result;
}

Distribution Distribution::magnitudes() const {
  Distribution result = *this;
  for (ValueShare& item : result.values) item.value = std::abs(item.value);
  result.values = merged(std::move(result.values));
  return result;
}

double Distribution::quantile(double level) const { return value_at(values, level); }

double share_noise(double rows, double other_rows) { return 2 * std::sqrt(1 / rows + 1 / other_rows); }

Distance missing_distance(const Distribution& trained, const Distribution& now, double dependence) {
  return {std::abs(now.missing - trained.missing), share_noise(trained.rows, now.rows / dependence)};
}

Distance fraction_distance(const Distribution& trained, const Distribution& now, double dependence) {
  if (trained.values.empty() || now.values.empty()) return {};
  // No day brings fractions to a column of counts by chance.
  const double rows = now.present_rows() / (trained.fractions == 0 ? 1 : dependence);
  return {std::abs(now.fractions - trained.fractions), share_noise(trained.present_rows(), rows)};
}

Distance value_distance(const Distribution& trained, const Distribution& now, double dependence) {
  if (trained.values.empty() || now.values.empty()) return {};
  // Where only some rows have a value, a period has fewer of them to go wrong together.
  const double noise =
      share_noise(trained.present_rows(), now.present_rows() / std::min(dependence, now.present_rows()));
  if (!trained.has_categories) return {std::min(1.0, largest_gap(trained, now)), noise};
  double moved = 0;
  double rest = 0;  // The change in the share of the categories that `trained` leaves out.
  double spread = 0;
  for (const ValueShare& item : trained.values) {
    const double change = now.share_of(item.value) - item.share;
    moved += std::abs(change);
    rest -= change;
    spread += std::sqrt(item.share);
  }
  // A category that was left out had no more rows than the rarest one that was kept.
  const ValueShare& commonest = *std::ranges::max_element(now.values, {}, &ValueShare::share);
  const double earlier_share =
      std::max(trained.share_of(commonest.value), std::ranges::min(trained.values, {}, &ValueShare::share).share);
  return {std::min(1.0, std::max((moved + std::abs(rest)) / 2, commonest.share - earlier_share)),
          noise * (0.5 + 0.2 * spread)};
}

}  // namespace headrace
