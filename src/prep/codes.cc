#include "prep/codes.h"

#include <numeric>

#include "data/column_names.h"

namespace headrace {
namespace {

/// With at least this many rows per value, giving each value its own weight adds at most 0.2% to the squared error.
constexpr double kPlentyOfRows = 500;
constexpr double kFewValues = 32;
constexpr size_t kMaxTestedClasses = 3;
/// Trees easily follow a curve of this many steps.
constexpr double kTreeSteps = 32;

/// Returns whether some values are far more frequent than both their neighbours, which counts and measurements rarely
/// are.
bool has_rough_frequencies(std::span<const ValueCount> counts) {
  size_t peaks = 0;
  for (size_t i = 1; i + 1 < counts.size(); ++i) {
    const auto rows = static_cast<double>(counts[i].rows);
    const auto beside = static_cast<double>(std::max(counts[i - 1].rows, counts[i + 1].rows));
    const bool is_peak = rows > 2 * beside && rows - beside > 3 * std::sqrt(rows + beside);
    if (is_peak) ++peaks;
  }
  return peaks >= (counts.size() <= kFewValues ? 1 : 3);
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

/// Subtracts from `values` their projection on `direction`, which must be a unit vector.
void remove_along(const std::vector<double>& direction, std::vector<double>& values) {
  const double share = dot(direction, values);
  for (size_t r = 0; r < values.size(); ++r) values[r] -= share * direction[r];
}

/// Returns an orthonormal basis for what a numeric feature can learn: a constant, a missing indicator, a line and a
/// logarithm.
std::vector<std::vector<double>> trend_basis(const std::vector<double>& sample) {
  double lowest = INFINITY;
  for (const double x : sample) lowest = std::min(lowest, x);
  enum Term : uint8_t { kConstant, kIsPresent, kLine, kLogarithm, kTerms };
  std::vector<std::vector<double>> terms(kTerms, std::vector<double>(sample.size()));
  for (size_t r = 0; r < sample.size(); ++r) {
    terms[kConstant][r] = 1;
    if (std::isnan(sample[r])) continue;
    terms[kIsPresent][r] = 1;
    terms[kLine][r] = sample[r] - lowest;
    terms[kLogarithm][r] = std::log(static_cast<float>(1 + std::min(sample[r] - lowest, 1e30)));
  }
  std::vector<std::vector<double>> basis;
  for (std::vector<double>& term : terms) {
    const double before = dot(term, term);
    for (const std::vector<double>& earlier : basis) remove_along(earlier, term);
    const double after = dot(term, term);
    if (!(after > 1e-9 * before)) continue;
    const double unit = 1 / std::sqrt(after);
    for (double& x : term) x *= unit;
    basis.push_back(std::move(term));
  }
  return basis;
}

/// Subtracts each group's mean from its values. The means of small groups are shrunk towards 0, or they would absorb
/// the effects of other columns.
void remove_group_means(const ValueGroups& groups, std::vector<double>& values) {
  constexpr double kPriorRows = 20;
  std::vector<double> means(groups.counts.size());
  for (size_t r = 0; r < values.size(); ++r) means[groups.of_row[r]] += values[r];
  for (size_t g = 0; g < means.size(); ++g) means[g] /= static_cast<double>(groups.counts[g].rows) + kPriorRows;
  for (size_t r = 0; r < values.size(); ++r) values[r] -= means[groups.of_row[r]];
}

/// Groups the rows into kTreeSteps quantile bins.
ValueGroups steps_of(const std::vector<double>& sample) {
  std::vector<double> steps = ranks_of(sample);
  for (double& rank : steps) rank = std::floor(rank * kTreeSteps / static_cast<double>(sample.size()));
  return ValueGroups(steps);
}

struct GroupEffect {
  double squares;  ///< The sum of squares that the groups explain beyond chance.
  double standard_error;
};

GroupEffect group_effect(const ValueGroups& groups, const std::vector<double>& residuals) {
  struct Sums {
    double first = 0;
    double second = 0;
    double fourth = 0;
  };
  std::vector<Sums> sums(groups.counts.size());
  for (size_t r = 0; r < residuals.size(); ++r) {
    const double square = residuals[r] * residuals[r];
    Sums& group = sums[groups.of_row[r]];
    group = {group.first + residuals[r], group.second + square, group.fourth + square * square};
  }
  // Only products of two different rows count. Their mean is zero if the groups say nothing about the residuals.
  double effect = 0;
  double variance = 0;
  for (size_t g = 0; g < sums.size(); ++g) {
    const auto rows = static_cast<double>(groups.counts[g].rows);
    effect += (sums[g].first * sums[g].first - sums[g].second) / rows;
    variance += 2 * (sums[g].second * sums[g].second - sums[g].fourth) / (rows * rows);
  }
  return {effect, std::sqrt(std::max(variance, 0.0))};
}

}  // namespace

CodeFinder::CodeFinder(const Schema& schema, const TrainingSummary& summary, const Target& target,
                       std::vector<size_t> features, bool splits_numbers)
    : schema_(schema),
      summary_(summary),
      target_(target),
      features_(std::move(features)),
      splits_numbers_(splits_numbers) {}

NumberRole CodeFinder::role_of(size_t column, std::span<const ValueCount> counts, bool is_categorical) {
  const ColumnSummary& cells = summary_.columns[column];
  const double values = cells.distinct.count();
  if (!cells.whole || values < 3) return NumberRole::kAmount;
  if (is_categorical || names_a_code(schema_[column].name)) return NumberRole::kCode;
  const double rows_per_value = static_cast<double>(cells.present) / values;
  if (rows_per_value < 2) return NumberRole::kAmount;
  const bool is_named_class = names_a_class(schema_[column].name);
  if (splits_numbers_) {
    const bool needs_sets = values > 2 * kTreeSteps && (is_named_class || values_have_effects(column));
    return needs_sets ? NumberRole::kAmountAndCode : NumberRole::kAmount;
  }
  const bool looks_like_codes = is_named_class || (rows_per_value >= 8 && has_rough_frequencies(counts));
  const bool is_spread_evenly = effective_values(counts) >= values / 2;
  const bool costs_nothing = rows_per_value >= kPlentyOfRows && (values <= kFewValues || is_spread_evenly);
  const bool adds_code = looks_like_codes || costs_nothing || values_have_effects(column);
  return adds_code ? NumberRole::kAmountAndCode : NumberRole::kAmount;
}

bool CodeFinder::values_have_effects(size_t column) {
  constexpr double kMinStandardErrors = 4;
  constexpr double kMinShareForSplits = 0.05;
  if (!target_.is_supervised()) return false;
  if (residuals_.empty()) find_residuals();
  const std::vector<double> sample = summary_.sample.column(column);
  const ValueGroups groups(sample);
  const std::vector<std::vector<double>> basis = trend_basis(sample);
  return std::ranges::any_of(residuals_, [&](std::vector<double> residuals) {
    for (const std::vector<double>& term : basis) remove_along(term, residuals);
    if (splits_numbers_) remove_group_means(steps_of(sample), residuals);
    const auto [effect, error] = group_effect(groups, residuals);
    const double noise = dot(residuals, residuals) - effect;
    const double gain = effect * static_cast<double>(summary_.rows);
    const double cost = noise * summary_.columns[column].distinct.count();
    if (splits_numbers_ && effect < kMinShareForSplits * noise) return false;
    const bool is_significant = effect > kMinStandardErrors * error;
    return is_significant && gain > cost && effect > 1e-12 * static_cast<double>(sample.size());
  });
}

void CodeFinder::find_residuals() {
  const std::vector<double> labels = summary_.sample.column(find_column(schema_, target_.column.name).value());
  if (!has_classes(target_.task)) {
    for (double& label : residuals_.emplace_back(labels)) label = (label - target_.mean) / target_.scale;
  } else {
    std::vector<ValueCount> classes = count_values(labels);
    std::ranges::stable_sort(classes, std::greater(), &ValueCount::rows);
    classes.resize(classes.size() <= 2 ? 1 : std::min(classes.size(), kMaxTestedClasses));
    for (const ValueCount& item : classes) {
      for (double& label : residuals_.emplace_back(labels)) label = label == item.value ? 1 : 0;
    }
  }
  // One sweep of an additive model is enough to keep a strong column from hiding a weaker one.
  for (std::vector<double>& residuals : residuals_) remove_along(trend_basis(residuals).at(0), residuals);
  for (const size_t column : features_) {
    const std::vector<double> sample = summary_.sample.column(column);
    if (kind_of(schema_[column].type) == CellKind::kNumber) {
      for (const std::vector<double>& term : trend_basis(sample)) {
        for (std::vector<double>& residuals : residuals_) remove_along(term, residuals);
      }
    } else if (kind_of(schema_[column].type) == CellKind::kCategory &&
               summary_.columns[column].distinct.count() <= 256) {
      const ValueGroups groups(sample);
      for (std::vector<double>& residuals : residuals_) remove_group_means(groups, residuals);
    }
  }
}

}  // namespace headrace
