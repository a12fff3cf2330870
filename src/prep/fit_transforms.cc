#include "prep/fit_transforms.h"

#include <set>

#include "base/text.h"
#include "data/column_names.h"
#include "prep/codes.h"
#include "prep/identifiers.h"
#include "prep/number_scale.h"
#include "prep/spelling_rule.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

constexpr size_t kMaxCrosses = 4096;
constexpr size_t kMaxFrequentValues = 254;

/// A hashed feature, and the slots that would make collisions in it rare.
struct Demand {
  uint32_t* slots;
  double wanted;
};

/// Meets the small demands in full, and shares what is left equally among the large ones.
void share_slots(std::vector<Demand> demands, uint64_t total) {
  constexpr double kMinSlots = 64;
  std::ranges::stable_sort(demands, {}, &Demand::wanted);
  auto left = static_cast<double>(total);
  for (size_t i = 0; i < demands.size(); ++i) {
    const double share = left / static_cast<double>(demands.size() - i);
    *demands[i].slots = static_cast<uint32_t>(std::max(kMinSlots, std::min(demands[i].wanted, share)));
    left -= *demands[i].slots;
  }
}

/// Returns the hashes of the most frequent values, among those that the sample has more than once.
std::vector<uint32_t> frequent_values(std::vector<ValueCount> counts) {
  std::erase_if(counts, [](const ValueCount& count) { return count.rows == 1; });
  std::ranges::stable_sort(counts, std::greater(), &ValueCount::rows);
  counts.resize(std::min(counts.size(), kMaxFrequentValues));
  std::vector<uint32_t> hashes;
  for (const ValueCount& count : counts) hashes.push_back(static_cast<uint32_t>(count.value));
  return hashes;
}

/// Returns the largest prime that is at most `number`, which must be at least 2.
uint32_t prime_up_to(uint32_t number) {
  for (uint32_t factor = 2; factor * factor <= number;) {
    if (number % factor++ != 0) continue;
    --number;
    factor = 2;
  }
  return number;
}

/// Returns the origin for a sparse feature whose values lie in [min, max]. Values far from zero, such as years, are
/// moved close to zero, or their differences would vanish. They stay clear of it, since zero stands for absence.
float sparse_origin(float min, float max) {
  const float spread = max - min;
  if (spread == 0) return 0;
  if (min > 4 * spread) return min - spread / 4;
  if (max < -4 * spread) return max + spread / 4;
  return 0;
}

class Fitter {
 public:
  Fitter(Context& context, const Table& table, const TrainingSummary& summary, const TransformOptions& options,
         TableReport& report)
      : context_(context),
        table_(table),
        schema_(table.schema()),
        summary_(summary),
        options_(options),
        report_(report) {}

  Transforms fit() {
    choose_inputs();
    counts_.resize(sources_.size());
    context_.pool().for_each(counts_.size(), context_.pool().size(), [&](size_t input, unsigned) {
      counts_[input] = count_values(summary_.sample.column(sources_[input]));
    });
    if (options_.target != nullptr && options_.style != FeatureStyle::kNumbers)
      codes_.emplace(schema_, summary_, *options_.target, sources_, options_.style == FeatureStyle::kRaw);
    for (uint32_t input = 0; input < sources_.size(); ++input) {
      if (sources_[input] == options_.exposure) continue;
      switch (kind_of(result_.inputs[input].type)) {
        case CellKind::kNumber: add_number(input); break;
        case CellKind::kCategory: add_text_category(input); break;
        case CellKind::kSparse: add_sparse(input); break;
      }
    }
    context_.pool().for_each(result_.numbers.size(), context_.pool().size(),
                             [&](size_t index, unsigned) { fit_scale(result_.numbers[index]); });
    add_crosses();
    size_hashed_features();
    return std::move(result_);
  }

 private:
  [[nodiscard]] const ColumnSummary& summary_of(uint32_t input) const { return summary_.columns[sources_[input]]; }

  [[nodiscard]] bool infers_role(size_t column) const {
    return options_.target != nullptr && !options_.amounts.contains(column) && !options_.monotone.contains(column);
  }

  /// Returns why a column cannot be a feature, or nothing if it can.
  [[nodiscard]] std::optional<ColumnNote> reason_to_leave_out(size_t column) const {
    const ColumnSummary& summary = summary_.columns[column];
    const std::string& name = schema_[column].name;
    const CellKind kind = kind_of(schema_[column].type);
    const bool takes_only_numbers = options_.style == FeatureStyle::kNumbers;
    const bool varies = kind == CellKind::kNumber ? summary.min < summary.max
                                                  : kind == CellKind::kSparse || summary.distinct.count() > 1;
    if (takes_only_numbers && kind != CellKind::kNumber) return ColumnNote{name, kNotANumberReason};
    if (summary.present == 0) return ColumnNote{name, "empty"};
    if (!varies && (summary.present == summary_.rows || takes_only_numbers)) return ColumnNote{name, "constant"};
    if (kind == CellKind::kCategory && has_unique_values(summary_, column))
      return ColumnNote{name, kIdReason, types_option(name, "text")};
    if (infers_role(column) && is_row_identifier(schema_, summary_, column))
      return ColumnNote{name, kRowNumberReason, types_option(name, "int")};
    return std::nullopt;
  }

  void choose_inputs() {
    for (const size_t column : options_.candidates) {
      std::optional<ColumnNote> note = reason_to_leave_out(column);
      // A table of x and y alone is a curve, even if x goes up in steps of one.
      const bool is_axis = note && note->reason == kRowNumberReason && options_.candidates.size() == 1 &&
                           !names_a_code(note->column) && !names_a_frame_index(note->column);
      if (note && !is_axis && column != options_.exposure) {
        report_.left_out.push_back(std::move(*note));
        continue;
      }
      result_.inputs.push_back(schema_[column]);
      sources_.push_back(column);
    }
  }

  void note(uint32_t input, std::string reason, std::string option = "") {
    report_.reinterpreted.push_back({result_.inputs[input].name, std::move(reason), std::move(option)});
  }

  /// Returns the input's minimum and maximum, without its stand-ins for missing values.
  [[nodiscard]] std::pair<double, double> range_of(uint32_t input) const {
    const std::vector<double>& stand_ins = result_.rule(input).stand_ins;
    const std::vector<ValueCount>& counts = counts_[input];
    const auto is_value = [&](const ValueCount& count) { return !std::ranges::binary_search(stand_ins, count.value); };
    if (stand_ins.empty()) return {summary_of(input).min, summary_of(input).max};
    const double low = std::ranges::find_if(counts, is_value)->value;
    const double high = std::find_if(counts.rbegin(), counts.rend(), is_value)->value;
    return {stand_ins.front() < low ? low : summary_of(input).min,
            stand_ins.back() > high ? high : summary_of(input).max};
  }

  /// Returns the input's sample, with its stand-ins replaced by missing values.
  [[nodiscard]] std::vector<double> sample_of(uint32_t input) const {
    std::vector<double> sample = summary_.sample.column(sources_[input]);
    const InputRuleView rule = result_.rule(input).view();
    for (double& value : sample) value = rule.without_stand_in(value);
    return sample;
  }

  /// Returns whether the summary shows every value of a column of whole numbers, as `vocabulary_texts` needs.
  [[nodiscard]] bool knows_codes(uint32_t input) const {
    const ColumnSummary& cells = summary_of(input);
    const bool are_short = std::max(-cells.min, cells.max) < kFirstLongCode;
    return cells.distinct.is_exact() && (are_short || counts_[input].size() == cells.distinct.hashes().size());
  }

  void add_number(uint32_t input) {
    const size_t column = sources_[input];
    const Column& source = result_.inputs[input];
    const bool is_time = source.type == ColumnType::kTime;
    const bool is_nameless = (options_.style == FeatureStyle::kRaw || options_.is_section) && !knows_codes(input);
    const NumberRole role = codes_ && infers_role(column) && !is_time && !(is_nameless && options_.is_portable)
                                ? codes_->role_of(column, counts_[input], table_.rules(column).is_categorical)
                                : NumberRole::kAmount;
    if (role != NumberRole::kAmount) {
      add_category(input, is_nameless ? CellPart::kRemainder : CellPart::kCode);
      note(input, role == NumberRole::kCode ? "codes of categories" : "both numbers and categories",
           types_option(source.name, "int"));
    }
    if (role == NumberRole::kCode) {
      report_.codes.push_back(source.name);
      return;
    }
    const bool has_gaps = summary_of(input).present < summary_.rows;
    const bool is_monotone = options_.monotone.contains(column);
    if (options_.target != nullptr && (options_.style == FeatureStyle::kScaled || options_.is_section) && !is_monotone)
      add_stand_ins(input, has_gaps, role == NumberRole::kAmountAndCode);
    const bool has_stand_ins = !result_.rule(input).stand_ins.empty();
    result_.numbers.push_back({input, {}, has_gaps || has_stand_ins || options_.style == FeatureStyle::kRaw});
    if (is_time && options_.style != FeatureStyle::kNumbers && !is_monotone) add_calendar(input);
  }

  /// Sets apart the values, such as -999, that stand in for missing ones. Trees do not need this, since they can split
  /// them off.
  void add_stand_ins(uint32_t input, bool has_gaps, bool is_also_code) {
    std::vector<uint32_t> hashes;
    std::vector<std::string> texts;
    for (const ValueCount& count : find_stand_ins(counts_[input])) {
      result_.rules[input].stand_ins.push_back(count.value);
      hashes.push_back(code_hash(count.value));
      texts.push_back(spell_number(result_.inputs[input].type, count.value));
    }
    if (hashes.empty()) return;
    note(input, formatted("{} kept apart from the other values", join(texts, " and ")));
    // If a column has one stand-in and no gaps, its missing flag already identifies that stand-in.
    if (is_also_code || (hashes.size() == 1 && !has_gaps)) return;
    const Vocabulary vocabulary = Vocabulary::of(InputRule().keys_of(hashes));
    result_.categories.push_back(
        {input, CellPart::kStandIn, kFirstKnownSlot + static_cast<uint32_t>(vocabulary.keys.size()), vocabulary});
  }

  void add_calendar(uint32_t input) {
    const auto [first, last] = range_of(input);
    const double span = last - first;
    const bool has_hours = std::ranges::any_of(
        sample_of(input), [](double time) { return std::abs(std::fmod(time, kSecondsInADay)) > 0; });
    for (const auto& [part, wanted] :
         {std::pair(CellPart::kMonth, span > 31 * kSecondsInADay), std::pair(CellPart::kWeekday, span > kSecondsInADay),
          std::pair(CellPart::kHour, has_hours && span > 3600)}) {
      if (wanted) result_.categories.push_back({input, part, calendar_slots(part), {}});
    }
  }

  void add_text_category(uint32_t input) {
    if (table_.rules(sources_[input]).folds_spellings)
      result_.rules[input] = spelling_rule(summary_of(input).distinct, counts_[input]);
    add_category(input, CellPart::kWhole);
  }

  void add_category(uint32_t input, CellPart part) {
    CategoryFeature& feature = result_.categories.emplace_back(CategoryFeature{input, part});
    const DistinctSketch& distinct = summary_of(input).distinct;
    if (part == CellPart::kRemainder || (!distinct.is_exact() && !options_.has_older_raw_features)) return;
    const std::vector<uint32_t> known =
        result_.rule(input).keys_of(distinct.is_exact() ? distinct.hashes() : frequent_values(counts_[input]));
    if (known.empty()) return;
    feature.vocabulary = Vocabulary::of(known);
    feature.slots = kFirstKnownSlot + static_cast<uint32_t>(known.size());
  }

  void add_sparse(uint32_t input) {
    SparseFeature& feature = result_.sparse.emplace_back();
    feature.input = input;
    const ColumnSummary& summary = summary_of(input);
    const bool has_too_many_names =
        !summary.distinct.is_exact() ||
        (options_.has_older_raw_features && summary.distinct.hashes().size() > options_.dense_slots);
    if (has_too_many_names) return;
    feature.vocabulary = Vocabulary::of(summary.distinct.hashes());
    feature.slots = static_cast<uint32_t>(feature.vocabulary.keys.size());
    for (const uint32_t name : feature.vocabulary.keys) {
      const auto [min, max] = summary.ranges.at(name);
      const float origin = sparse_origin(min, max);
      feature.scales.emplace_back(origin, 1 / std::max({std::abs(min - origin), std::abs(max - origin), 1e-30F}));
    }
  }

  void fit_scale(NumberFeature& feature) const {
    const auto [min, max] = range_of(feature.input);
    if (options_.style != FeatureStyle::kScaled) {
      feature.scale = options_.style == FeatureStyle::kRaw ? plain_scale(min, max)
                                                           : rough_scale(sample_of(feature.input), min, max);
      if (options_.is_portable) feature.scale.origin = 0;
      return;
    }
    if (min == max) return;  // The column's only information is whether a cell is missing.
    const bool is_time = result_.inputs[feature.input].type == ColumnType::kTime;
    feature.scale = fit_number_scale(
        sample_of(feature.input), min, max,
        {.log_scale_tails = !is_time, .extrapolate = !is_time, .keep_extremes = options_.keep_extremes});
  }

  /// Returns the features of the inputs that `pattern` names, each with its number of distinct values.
  [[nodiscard]] std::vector<std::pair<Factor, double>> factors(const std::string& pattern) const {
    if (!is_pattern(pattern)) std::ignore = require_column(schema_, pattern, "[--cross]"_msg);
    // List columns, such as Vowpal Wabbit's namespaces, may differ only in letter case.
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
      const bool is_monotone = options_.monotone.contains(sources_[feature.input]);
      if (named(feature.input) && is_monotone && !is_pattern(pattern)) {
        throw Error(ErrorKind::kUsage, "bad_option",
                    formatted("[--cross]: a cross of {} would not be monotone"_msg, quote(pattern)),
                    "Leave it out of [--cross] or [--monotone]."_msg);
      }
      if (named(feature.input) && !is_monotone)
        found.push_back({{CellKind::kNumber, dense + (feature.is_log_scaled() ? 1 : 0)}, 1});
      dense += static_cast<uint32_t>(feature.width());
    }
    for (uint32_t i = 0; i < result_.categories.size(); ++i) {
      const CategoryFeature& feature = result_.categories[i];
      const double values = feature.is_hashed() ? summary_of(feature.input).distinct.count() : feature.slots;
      if (named(feature.input) && feature.part != CellPart::kStandIn)
        found.push_back({{CellKind::kCategory, i}, values});
    }
    for (uint32_t i = 0; i < result_.sparse.size(); ++i) {
      const uint32_t input = result_.sparse[i].input;
      if (named(input)) found.push_back({{CellKind::kSparse, i}, summary_of(input).distinct.count()});
    }
    if (found.empty()) {
      throw Error(ErrorKind::kUsage, "unknown_column", formatted("[--cross]: {} names no feature"_msg, quote(pattern)),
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
                        formatted("[--cross] makes more than {} pairs of columns"_msg, format_count(kMaxCrosses)),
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
      return options_.slots_per_value * values + std::min(values * values * 8, 32768.0);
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
    share_slots(std::move(demands), options_.has_older_raw_features ? options_.dense_slots : options_.hashed_slots);
    for (CategoryFeature& feature : result_.categories) {
      if (feature.part == CellPart::kRemainder) feature.slots = 1 + prime_up_to(feature.slots - 1);
    }
  }

  Context& context_;
  const Table& table_;
  const Schema& schema_;
  const TrainingSummary& summary_;
  const TransformOptions& options_;
  TableReport& report_;
  Transforms result_;
  std::vector<size_t> sources_;  ///< For each input, its place in the schema.
  std::vector<double> cross_values_;
  std::vector<std::vector<ValueCount>> counts_;  ///< The value counts of each input's sample.
  std::optional<CodeFinder> codes_;
};

}  // namespace

Transforms fit_transforms(Context& context, const Table& table, const TrainingSummary& summary,
                          const TransformOptions& options, TableReport& report) {
  return Fitter(context, table, summary, options, report).fit();
}

}  // namespace headrace
