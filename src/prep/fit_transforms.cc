#include "prep/fit_transforms.h"

#include <set>

#include "base/text.h"
#include "prep/number_scale.h"

namespace headrace {
namespace {

constexpr double kDay = 86400;
constexpr size_t kMaxCrosses = 4096;
constexpr size_t kMostFrequentValues = 254;

/// A hashed feature, and the slots that would make collisions in it rare.
struct Demand {
  uint32_t* slots;
  double wanted;
};

/// Meets the small demands in full, and shares what is left equally among the large ones.
void share_slots(std::vector<Demand> demands, uint64_t total) {
  constexpr double kFewestSlots = 64;
  std::ranges::stable_sort(demands, {}, &Demand::wanted);
  auto left = static_cast<double>(total);
  for (size_t i = 0; i < demands.size(); ++i) {
    const double share = left / static_cast<double>(demands.size() - i);
    *demands[i].slots = static_cast<uint32_t>(std::max(kFewestSlots, std::min(demands[i].wanted, share)));
    left -= *demands[i].slots;
  }
}

/// Whether nearly every row has a value of its own.
bool is_identifier(const ColumnSummary& column, const std::vector<double>& sample) {
  const auto present = static_cast<double>(column.present);
  if (column.present < 100) return false;
  if (column.distinct.is_exact()) return column.distinct.count() >= 0.98 * present;
  const double error = 3 / std::sqrt(static_cast<double>(column.distinct.hashes().size()));
  if (column.distinct.count() < (0.98 - error) * present) return false;
  std::vector<double> values = sample;
  std::erase_if(values, [](double x) { return std::isnan(x); });
  std::ranges::sort(values);
  return std::ranges::unique(values).size() <= values.size() / 100;
}

/// The commonest hashes among those that a sample has more than once, in rising order.
std::vector<uint32_t> frequent_values(const std::vector<double>& sample) {
  std::map<uint32_t, size_t> counts;
  for (const double hash : sample) {
    if (!std::isnan(hash)) ++counts[static_cast<uint32_t>(hash)];
  }
  std::vector<uint32_t> hashes;
  for (const auto& [hash, count] : counts) {
    if (count > 1) hashes.push_back(hash);
  }
  std::ranges::stable_sort(hashes, std::greater(), [&](uint32_t hash) { return counts[hash]; });
  hashes.resize(std::min(hashes.size(), kMostFrequentValues));
  std::ranges::sort(hashes);
  return hashes;
}

class Fitter {
 public:
  Fitter(Context& context, const Schema& schema, const TrainingSummary& summary, const TransformOptions& options)
      : context_(context), schema_(schema), summary_(summary), options_(options) {}

  Transforms fit() {
    for (const size_t column : options_.candidates) add_column(column);
    context_.pool().for_each(result_.numbers.size(), context_.pool().size(),
                             [&](size_t index, unsigned) { fit_scale(result_.numbers[index]); });
    add_crosses();
    size_hashed_features();
    if (!empty_.empty()) {
      context_.warn("constant_column",
                    formatted("left out, as empty or constant in the training rows: {}", quote_list(empty_)));
    }
    if (!identifiers_.empty()) {
      context_.warn("id_column",
                    formatted("left out as an ID, since nearly every row has its own value: {}. If it is free "
                              "text, pass --types {}=text.",
                              quote_list(identifiers_), printable(identifiers_.front())));
    }
    if (!not_numbers_.empty())
      context_.warn("not_a_number_column",
                    formatted("left out, since this model takes only numbers: {}", quote_list(not_numbers_)));
    return std::move(result_);
  }

 private:
  [[nodiscard]] const ColumnSummary& summary_of(uint32_t input) const { return summary_.columns[sources_[input]]; }

  void add_column(size_t column) {
    const ColumnSummary& summary = summary_.columns[column];
    const CellKind kind = kind_of(schema_[column].type);
    const bool has_gaps = summary.present < summary_.rows;
    const bool varies = kind == CellKind::kNumber ? summary.min < summary.max
                                                  : kind == CellKind::kSparse || summary.distinct.count() > 1;
    if (options_.style == FeatureStyle::kNumbers && kind != CellKind::kNumber) {
      not_numbers_.push_back(schema_[column].name);
      return;
    }
    if (summary.present == 0 || (!varies && (!has_gaps || options_.style == FeatureStyle::kNumbers))) {
      empty_.push_back(schema_[column].name);
      return;
    }
    if (kind == CellKind::kCategory && is_identifier(summary, summary_.sample.column(column))) {
      identifiers_.push_back(schema_[column].name);
      return;
    }
    const auto input = static_cast<uint32_t>(result_.inputs.size());
    result_.inputs.push_back(schema_[column]);
    sources_.push_back(column);
    switch (kind) {
      case CellKind::kNumber: add_number(input, has_gaps); break;
      case CellKind::kCategory: add_category(input); break;
      case CellKind::kSparse: add_sparse(input); break;
    }
  }

  void add_number(uint32_t input, bool has_gaps) {
    result_.numbers.push_back({input, {}, has_gaps || options_.style == FeatureStyle::kForTrees});
    if (result_.inputs[input].type != ColumnType::kTime || options_.style == FeatureStyle::kNumbers) return;
    const double span = summary_of(input).max - summary_of(input).min;
    const bool has_hours = std::ranges::any_of(summary_.sample.column(sources_[input]),
                                               [](double time) { return std::abs(std::fmod(time, kDay)) > 0; });
    for (const auto& [part, wanted] :
         {std::pair(CalendarPart::kMonth, span > 31 * kDay), std::pair(CalendarPart::kWeekday, span > kDay),
          std::pair(CalendarPart::kHour, has_hours && span > 3600)}) {
      if (wanted) result_.categories.push_back({input, part, calendar_slots(part), {}});
    }
  }

  void add_category(uint32_t input) {
    CategoryFeature& feature = result_.categories.emplace_back();
    feature.input = input;
    const DistinctSketch& distinct = summary_of(input).distinct;
    if (!distinct.is_exact() && options_.style != FeatureStyle::kForTrees) return;
    const std::vector<uint32_t> known =
        distinct.is_exact() ? distinct.hashes() : frequent_values(summary_.sample.column(sources_[input]));
    if (known.empty()) return;
    feature.vocabulary = Vocabulary::of(known);
    feature.slots = kFirstKnownSlot + static_cast<uint32_t>(known.size());
  }

  void add_sparse(uint32_t input) {
    SparseFeature& feature = result_.sparse.emplace_back();
    feature.input = input;
    const ColumnSummary& summary = summary_of(input);
    // In trees, each name is a dense column.
    if (!summary.distinct.is_exact() ||
        (options_.style == FeatureStyle::kForTrees && summary.distinct.hashes().size() > options_.hashed_slots))
      return;
    feature.vocabulary = Vocabulary::of(summary.distinct.hashes());
    feature.slots = static_cast<uint32_t>(feature.vocabulary.keys.size());
    for (const uint32_t name : feature.vocabulary.keys) {
      // Values far from zero, such as years, are moved close to it, or their differences would vanish. They stay clear
      // of it, since zero stands for absence.
      const auto [min, max] = summary.ranges.at(name);
      const float spread = max - min;
      const float origin = spread == 0         ? 0
                           : min > 4 * spread  ? min - spread / 4
                           : max < -4 * spread ? max + spread / 4
                                               : 0;
      feature.scales.emplace_back(origin, 1 / std::max({std::abs(min - origin), std::abs(max - origin), 1e-30F}));
    }
  }

  void fit_scale(NumberFeature& feature) const {
    const ColumnSummary& summary = summary_of(feature.input);
    if (options_.style != FeatureStyle::kScaled) {
      feature.scale = options_.style == FeatureStyle::kForTrees
                          ? plain_scale(summary.min, summary.max)
                          : rough_scale(summary_.sample.column(sources_[feature.input]), summary.min, summary.max);
      return;
    }
    if (summary.min == summary.max) return;  // Only its gaps carry anything.
    const bool is_time = result_.inputs[feature.input].type == ColumnType::kTime;
    feature.scale =
        fit_number_scale(summary_.sample.column(sources_[feature.input]), summary.min, summary.max,
                         {.tame_tails = !is_time, .extrapolate = !is_time, .keep_extremes = options_.keep_extremes});
  }

  /// The features of the inputs that `pattern` names, each with its number of distinct values.
  [[nodiscard]] std::vector<std::pair<Factor, double>> factors(const std::string& pattern) const {
    if (pattern.find_first_of("*?") == std::string::npos) std::ignore = require_column(schema_, pattern, "--cross");
    // Namespaces differ by letter case.
    const bool names_a_list_exactly = std::ranges::any_of(result_.inputs, [&](const Column& input) {
      return input.type == ColumnType::kList && matches(pattern, input.name);
    });
    const auto named = [&](uint32_t index) {
      const Column& input = result_.inputs[index];
      const bool keeps_case = names_a_list_exactly && input.type == ColumnType::kList;
      return keeps_case ? matches(pattern, input.name) : matches(lower(pattern), lower(input.name));
    };
    std::vector<std::pair<Factor, double>> found;
    uint32_t dense = 0;
    for (const NumberFeature& feature : result_.numbers) {
      if (named(feature.input)) found.push_back({{CellKind::kNumber, dense + (feature.is_tamed() ? 1 : 0)}, 1});
      dense += static_cast<uint32_t>(feature.width());
    }
    for (uint32_t i = 0; i < result_.categories.size(); ++i) {
      const CategoryFeature& feature = result_.categories[i];
      const double values = feature.is_hashed() ? summary_of(feature.input).distinct.count() : feature.slots;
      if (named(feature.input)) found.push_back({{CellKind::kCategory, i}, values});
    }
    for (uint32_t i = 0; i < result_.sparse.size(); ++i) {
      const uint32_t input = result_.sparse[i].input;
      if (named(input)) found.push_back({{CellKind::kSparse, i}, summary_of(input).distinct.count()});
    }
    if (found.empty()) {
      throw Error(ErrorKind::kUsage, "unknown_column", formatted("--cross: {} names no feature", quote(pattern)),
                  formatted("The features are {}.", quote_list(column_names(result_.inputs), 20)));
    }
    return found;
  }

  void add_crosses() {
    std::map<std::pair<Factor, Factor>, double> pairs;
    for (const auto& [left_pattern, right_pattern] : options_.crosses) {
      const auto right_factors = factors(right_pattern);
      for (const auto& [left, left_values] : factors(left_pattern)) {
        for (const auto& [right, right_values] : right_factors) {
          if (left == right && left.kind == CellKind::kCategory) continue;
          const bool one_per_row = left.kind != CellKind::kSparse && right.kind != CellKind::kSparse;
          pairs[std::minmax(left, right)] =
              std::min<double>(left_values * right_values, one_per_row ? static_cast<double>(summary_.rows) : INFINITY);
          if (pairs.size() > kMaxCrosses) {
            throw Error(ErrorKind::kUsage, "too_many_crosses",
                        formatted("--cross makes more than {} pairs of columns", format_count(kMaxCrosses)),
                        "Name fewer columns.");
          }
        }
      }
    }
    for (const auto& [pair, values] : pairs) {
      result_.crosses.push_back({pair.first, pair.second, 0});
      cross_values_.push_back(values);
    }
  }

  void size_hashed_features() {
    // Small features get more room for each value, since that costs little and their collisions hurt most.
    const auto room = [&](double values) {
      if (values > 10'000) values *= options_.value_growth;
      return 2 * values + std::min(values * values * 8, 32768.0);
    };
    std::vector<Demand> demands;
    for (CategoryFeature& feature : result_.categories) {
      if (feature.is_hashed()) demands.push_back({&feature.slots, room(summary_of(feature.input).distinct.count())});
    }
    for (SparseFeature& feature : result_.sparse) {
      if (feature.slots == 0) demands.push_back({&feature.slots, 2 * room(summary_of(feature.input).distinct.count())});
    }
    for (size_t i = 0; i < cross_values_.size(); ++i)
      demands.push_back({&result_.crosses[i].slots, room(cross_values_[i])});
    share_slots(std::move(demands), options_.hashed_slots);
  }

  Context& context_;
  const Schema& schema_;
  const TrainingSummary& summary_;
  const TransformOptions& options_;
  Transforms result_;
  std::vector<size_t> sources_;  ///< For each input, its place in the schema.
  std::vector<double> cross_values_;
  std::vector<std::string> empty_;
  std::vector<std::string> identifiers_;
  std::vector<std::string> not_numbers_;
};

}  // namespace

Transforms fit_transforms(Context& context, const Schema& schema, const TrainingSummary& summary,
                          const TransformOptions& options) {
  return Fitter(context, schema, summary, options).fit();
}

}  // namespace headrace
