#include "model/drift.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "base/text.h"
#include "prep/sample_values.h"

namespace headrace {
namespace {

/// A change is drift if it is this much more than chance and the usual changes over time explain.
constexpr Changes kTolerated{.missing = 0.1, .values = 0.2, .nonzero = 0.3, .unseen = 0.1, .fractions = 0.2};
/// Numbers that have grown or shrunk by this factor are taken to be in another unit.
constexpr double kUnitFactor = 20;
/// So many values, as a share and as a count, must lie far outside those of training to be more than outliers.
constexpr double kMinFarShare = 0.02;
constexpr double kMinFarValues = 5;
constexpr double kMinRowsOfUnit = 10;
/// A column that is mostly missing anyway has vanished if it lacks nine tenths of at least this many values.
constexpr double kMinExpectedValues = 20;
/// Two columns are swapped if each is this much closer to the other's profile than to its own, beyond chance.
constexpr double kMinSwapGain = 0.015;
constexpr size_t kMaxSwapCandidates = 32;
constexpr size_t kMaxBins = 8;

std::string percent(double share) { return formatted("{:.{}f}%", 100 * share, share > 0 && share < 0.01 ? 1 : 0); }

std::string number_text(const Column& column, double value) {
  return column.type == ColumnType::kTime && std::abs(value) < 1e11 ? format_time(value) : formatted("{:.4g}", value);
}

/// Returns how many of the sampled rows share a row's period, on average.
double rows_per_period(const Periods& periods, const NewRows& rows) {
  if (periods.column.name.empty()) return 1;
  const std::optional<size_t> column = find_column(rows.schema, periods.column.name);
  std::vector<double> values = column ? rows.sample.column(*column) : std::vector<double>();
  for (double& value : values) value = periods.of(value);
  double dated = 0;
  double squares = 0;
  for (const ValueCount& period : count_values(values)) {
    dated += static_cast<double>(period.rows);
    squares += std::pow(period.rows, 2);
  }
  if (dated > 0) return squares / dated;
  // Rows without times may all be of one day.
  return periods.is_key ? 1 : static_cast<double>(rows.sample.size());
}

/// One column's new rows, beside its profile.
class ColumnCheck {
 public:
  ColumnCheck(const ValueProfile& profile, std::vector<double> sample, double rows_per_period)
      : profile_(&profile),
        missing_dependence_(1 + (rows_per_period - 1) * profile.missing_correlation),
        value_dependence_(1 + (rows_per_period - 1) * profile.value_correlation) {
    if (profile.column.type == ColumnType::kString) std::ranges::transform(sample, sample.begin(), profiled_category);
    now_ = Distribution::of(sample, trained().has_categories);
  }

  [[nodiscard]] ColumnDrift result() const {
    const Distance missing = missing_distance(trained(), now_, missing_dependence_);
    const Distance values = value_distance(trained(), now_, value_dependence_);
    ColumnDrift result{.name = profile_->column.name, .distance = distance_to(*profile_), .bins = bins()};
    const auto exceeds = [&](const Distance& distance, double Changes::* change) {
      return distance.value > kTolerated.*change + profile_->usual.*change + distance.noise;
    };
    const auto drifted = [&](double distance, std::string reason) {
      result.distance = std::max(result.distance, distance);
      result.drifted = true;
      result.reason = std::move(reason);
      return result;
    };
    if (exceeds(missing, &Changes::missing) || has_vanished()) {
      return drifted(missing.value, formatted("missing in {} of the rows, against {} in training",
                                              percent(now_.missing), percent(trained().missing)));
    }
    const Distribution trained_nonzero = trained().without_zeros();
    const Distribution nonzero = now_.without_zeros();
    const Distance nonzero_distance = value_distance(trained_nonzero, nonzero, value_dependence_);
    if (const std::optional<double> factor = unit_factor(trained_nonzero, nonzero)) {
      result.is_garbled = true;
      return drifted(
          nonzero_distance.value,
          formatted("its values are about {} times as {} as in training, so its unit may have changed",
                    format_number(rounded(std::max(*factor, 1 / *factor))), *factor > 1 ? "large" : "small"));
    }
    if (const ValueShare far = far_values(); far.share >= std::max(kMinFarShare, kMinFarValues / now_.present_rows())) {
      result.is_garbled = true;
      return drifted(far.share, formatted("{} of its values, such as {}, lie far outside those of training",
                                          percent(far.share), number_text(profile_->column, far.value)));
    }
    if (!profile_->is_calendar) {
      if (const Distance unseen = unseen_share(); exceeds(unseen, &Changes::unseen))
        return drifted(unseen.value, formatted("{} of its values were not in training", percent(unseen.value)));
      if (exceeds(values, &Changes::values)) return drifted(values.value, describe_move(trained(), now_, "it"));
      if (!now_.has_categories && exceeds(nonzero_distance, &Changes::nonzero))
        return drifted(nonzero_distance.value, describe_move(trained_nonzero, nonzero, "without zeros, it"));
    }
    if (const Distance fractions = fraction_distance(trained(), now_, value_dependence_);
        has_unit() && (exceeds(fractions, &Changes::fractions) || has_lost_fractions())) {
      return drifted(fractions.value, formatted("{} of its numbers are whole, against {} in training",
                                                percent(1 - now_.fractions), percent(1 - trained().fractions)));
    }
    const bool has_moved = values.value > kTolerated.values + value_distance(trained(), now_).noise;
    const bool has_gaps = missing.value > kTolerated.missing + missing_distance(trained(), now_).noise;
    result.follows_time = has_moved || has_gaps;
    if (result.follows_time)
      result.reason = profile_->is_calendar ? "it follows the calendar" : "it varied as much among the training rows";
    return result;
  }

  [[nodiscard]] double distance_to(const ValueProfile& profile) const {
    return std::max(missing_distance(profile.distribution, now_).value,
                    value_distance(profile.distribution, now_).value);
  }

  /// Returns how much better the new values fit the profile of `other` than their own, or 0 if they fit neither or
  /// chance explains it. If both columns have drifted anyway, chance is no explanation.
  [[nodiscard]] double gain_as(const ColumnCheck& other, bool have_drifted) const {
    const ValueProfile& wanted = *other.profile_;
    if (kind_of(wanted.column.type) != kind_of(profile_->column.type) || now_.values.empty()) return 0;
    const double noise = value_distance(wanted.distribution, now_, other.value_dependence_).noise;
    const double distance = distance_to(wanted);
    const double gain = distance_to(*profile_) - distance;
    const bool fits = distance < kTolerated.values + std::max(wanted.usual.values, wanted.usual.missing) + noise;
    return fits && gain > kMinSwapGain + (have_drifted ? 0 : noise) ? gain : 0;
  }

 private:
  [[nodiscard]] const Distribution& trained() const { return profile_->distribution; }

  [[nodiscard]] bool has_unit() const {
    return !now_.has_categories && profile_->column.type != ColumnType::kTime && profile_->largest > 0;
  }

  /// Rounds to two digits.
  [[nodiscard]] static double rounded(double factor) {
    const double unit = std::pow(10, std::floor(std::log10(factor)) - 1);
    return std::round(factor / unit) * unit;
  }

  [[nodiscard]] bool has_vanished() const {
    const double present = 1 - trained().missing;
    return present * now_.rows / missing_dependence_ >= kMinExpectedValues && 1 - now_.missing < present / 10 &&
           profile_->usual.missing < present;
  }

  [[nodiscard]] bool has_lost_fractions() const {
    const double least_usual = trained().fractions - profile_->usual.fractions;
    return now_.fractions == 0 && least_usual > kTolerated.fractions &&
           least_usual * now_.present_rows() / value_dependence_ >= kMinExpectedValues / 2;
  }

  /// Returns the share of the values that lie far outside those of training, with one of them.
  [[nodiscard]] ValueShare far_values() const {
    ValueShare far;
    for (const ValueShare& item : now_.values) {
      if (item.value < profile_->lowest || item.value > profile_->highest) far = {item.value, far.share + item.share};
    }
    return far;
  }

  /// Returns the factor by which the numbers have grown, if that suggests another unit.
  [[nodiscard]] std::optional<double> unit_factor(const Distribution& trained_nonzero,
                                                  const Distribution& nonzero) const {
    if (!has_unit() || trained_nonzero.values.empty() || nonzero.rows < kMinRowsOfUnit) return std::nullopt;
    const Distribution before = trained_nonzero.magnitudes();
    const Distribution after = nonzero.magnitudes();
    const double median = after.quantile(0.5);
    const double factor = median / before.quantile(0.5);
    if (factor < kUnitFactor && factor > 1 / kUnitFactor) return std::nullopt;
    const bool is_out_of_range = median > profile_->largest || median < profile_->smallest;
    // The rows of one day may all lie in a tail.
    const bool is_in_a_tail =
        nonzero.rows / value_dependence_ >= kMinRowsOfUnit && !profile_->is_calendar &&
        (after.quantile(0.1) > before.quantile(0.9) || after.quantile(0.9) < before.quantile(0.1));
    return is_out_of_range || is_in_a_tail ? std::optional(factor) : std::nullopt;
  }

  [[nodiscard]] Distance unseen_share() const {
    const KnownValues& known = profile_->known;
    if (profile_->column.type != ColumnType::kString) return {};
    double checked = 0;
    double unseen = 0;
    double distinct = 0;
    for (const ValueShare& item : now_.values) {
      if (item.value > known.ceiling) break;
      checked += item.share;
      unseen += std::ranges::binary_search(known.keys, static_cast<uint32_t>(item.value)) ? 0 : item.share;
      ++distinct;
    }
    if (distinct == 0) return {};
    const double rows = known.ceiling == UINT32_MAX ? now_.present_rows() / value_dependence_ : distinct;
    return {unseen / checked, share_noise(INFINITY, rows)};
  }

  [[nodiscard]] std::string describe_move(const Distribution& before, const Distribution& after,
                                          const char* subject) const {
    if (after.has_categories)
      return formatted("{} of the rows have moved to other values", percent(value_distance(before, after).value));
    const auto middle = [&](const Distribution& numbers) {
      return formatted("{} to {}", number_text(profile_->column, numbers.quantile(0.1)),
                       number_text(profile_->column, numbers.quantile(0.9)));
    };
    const bool has_lengths = kind_of(profile_->column.type) == CellKind::kSparse;
    return formatted("{} mostly ranges from {}, against {} in training", has_lengths ? "its length" : subject,
                     middle(after), middle(before));
  }

  [[nodiscard]] std::vector<ColumnDrift::Bin> bins() const {
    std::vector<ColumnDrift::Bin> bins;
    const auto add = [&](std::string name, const std::function<bool(double)>& holds) {
      const auto share = [&](const Distribution& distribution) {
        double sum = 0;
        for (const ValueShare& item : distribution.values) sum += holds(item.value) ? item.share : 0;
        return sum * (1 - distribution.missing);
      };
      bins.push_back({std::move(name), share(trained()), share(now_)});
    };
    if (now_.has_categories) {
      Distribution commonest = trained();
      commonest.shrink(kMaxBins);
      std::ranges::stable_sort(commonest.values, std::greater(), &ValueShare::share);
      ColumnDrift::Bin others{"(others)", 1 - trained().missing, 1 - now_.missing};
      for (const ValueShare& item : commonest.values) {
        if (!profile_->texts.contains(item.value)) continue;
        add(profile_->texts.at(item.value), [&](double value) { return value == item.value; });
        others = {others.name, others.trained - bins.back().trained, others.now - bins.back().now};
      }
      bins.push_back(others);
    } else if (!trained().values.empty()) {
      const double lowest = trained().quantile(0);
      add("below " + number_text(profile_->column, lowest), [&](double value) { return value < lowest; });
      double low = std::nextafter(lowest, -INFINITY);
      for (size_t b = 1; b <= kMaxBins; ++b) {
        const double high = trained().quantile(static_cast<double>(b) / kMaxBins);
        if (high == low) continue;
        add("up to " + number_text(profile_->column, high), [&](double value) { return value > low && value <= high; });
        low = high;
      }
      add("above " + number_text(profile_->column, low), [&](double value) { return value > low; });
    }
    bins.push_back({"(missing)", trained().missing, now_.missing});
    std::erase_if(bins, [](const ColumnDrift::Bin& bin) { return std::max(bin.trained, bin.now) < 1e-4; });
    return bins;
  }

  const ValueProfile* profile_;
  double missing_dependence_;
  double value_dependence_;
  Distribution now_;
};

/// `checks` are of the columns at `places` in `columns`.
void find_swaps(const std::vector<ColumnCheck>& checks, const std::vector<size_t>& places,
                std::vector<ColumnDrift>& columns) {
  std::vector<std::tuple<double, size_t, size_t>> swaps;
  for (size_t a = 0; a < checks.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      const bool have_drifted = columns[places[a]].drifted && columns[places[b]].drifted;
      const double gain =
          std::min(checks[a].gain_as(checks[b], have_drifted), checks[b].gain_as(checks[a], have_drifted));
      if (gain > 0) swaps.emplace_back(gain, places[a], places[b]);
    }
  }
  std::ranges::sort(swaps, std::greater());
  std::vector<bool> is_paired(columns.size());
  for (const auto& [gain, first, second] : swaps) {
    if (is_paired[first] || is_paired[second]) continue;
    for (const auto& [own, other] : {std::pair(first, second), std::pair(second, first)}) {
      is_paired[own] = columns[own].drifted = columns[own].is_garbled = true;
      columns[own].follows_time = false;
      columns[own].reason = formatted("it seems to be swapped with {}", quote(columns[other].name));
    }
  }
}

}  // namespace

Drift find_drift(const DataProfile& profile, const NewRows& rows) {
  Drift drift{.sampled_rows = rows.sample.size()};
  if (rows.sample.size() == 0) return drift;
  const double period_rows = rows_per_period(profile.periods, rows);
  const auto check = [&](const ValueProfile& column) {
    const std::optional<size_t> source = find_column(rows.schema, column.column.name);
    return ColumnCheck(column, source ? rows.sample.column(*source) : std::vector<double>(rows.sample.size(), NAN),
                       period_rows);
  };
  std::vector<size_t> farthest;
  for (const ValueProfile& column : profile.columns) {
    farthest.push_back(drift.columns.size());
    ColumnDrift& result = drift.columns.emplace_back(check(column).result());
    if (!rows.absent.contains(result.name)) continue;
    result.drifted = true;
    result.follows_time = false;
    result.reason = formatted("{} has no such column", rows.absent.at(result.name));
  }

  std::ranges::stable_sort(farthest, std::greater(), [&](size_t c) { return drift.columns[c].distance; });
  std::erase_if(farthest, [&](size_t c) { return drift.columns[c].distance < kMinSwapGain; });
  farthest.resize(std::min(farthest.size(), kMaxSwapCandidates));
  std::vector<ColumnCheck> candidates;
  for (const size_t c : farthest) candidates.push_back(check(profile.columns[c]));
  find_swaps(candidates, farthest, drift.columns);
  std::ranges::stable_sort(drift.columns, std::greater(),
                           [](const ColumnDrift& column) { return std::pair(column.drifted, column.distance); });

  if (profile.predictions && !rows.predictions.empty())
    drift.predictions = ColumnCheck(*profile.predictions, rows.predictions, period_rows).result();
  return drift;
}

void warn_of_drift(Context& context, const Drift& drift, const std::string& subject) {
  constexpr size_t kMaxListed = 4;
  std::vector<std::string> parts;
  for (const ColumnDrift& column : drift.columns) {
    if (column.drifted) parts.push_back(formatted("{} ({})", quote(column.name), column.reason));
  }
  if (const size_t count = parts.size(); count > kMaxListed) {
    parts.resize(kMaxListed);
    parts.push_back(plural(count - kMaxListed, "more column"));
  }
  if (drift.predictions && drift.predictions->drifted)
    parts.push_back(formatted("the {} ({})", drift.predictions->name, drift.predictions->reason));
  if (!parts.empty())
    context.warn("drift", formatted("{} have drifted from the training rows: {}", subject, join(parts, "; ")));
}

}  // namespace headrace
