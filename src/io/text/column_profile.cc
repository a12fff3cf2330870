#include "io/text/column_profile.h"

namespace headrace {

void ColumnProfile::add(std::string_view text, uint64_t line, const NullWords& nulls) {
  text = trim(text);
  if (nulls.has_among_numbers(text)) {
    has_blank_ |= text.empty();
    has_na_ |= text == "NA";
    marks_ += nulls.has(text) ? 0 : 1;
    return;
  }
  ++values_;
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (std::ranges::all_of(text, is_capital)) {
    ++capitals_;
    codes_ += text.size() == 2 ? 1 : 0;
  }
  if (double value = 0; parse_small_integer(text, value)) {
    add_number(text, value, value, line);
    return;
  }
  if (values_ > 256 && (numbers_ + times_ + booleans_) * 4 < values_) return;  // It is text, beyond doubt.
  const std::optional<double> with_point = parse_number(text, '.', true);
  const std::optional<double> with_comma = parse_number(text, ',', true);
  if (with_point || with_comma) {
    fractional_ |= text.find_first_of(".,eE%:") != std::string_view::npos;
    add_number(text, with_point, with_comma, line);
  } else if (const std::optional<bool> truth = parse_boolean(text, false)) {
    ++booleans_;
    if (std::string& spelling = *truth ? true_text_ : false_text_; spelling.empty()) spelling = text;
  } else if (const auto day_first = parse_time(text, kDayFirst), month_first = parse_time(text, kMonthFirst);
             day_first || month_first) {
    ++times_;
    day_first_only_ += month_first ? 0 : 1;
    month_first_only_ += day_first ? 0 : 1;
    if (day_first != month_first && doubt_.empty()) doubt_ = formatted("line {}: {}", line, quote(text));
  } else if (first_word_.empty()) {
    first_word_ = formatted("{} on line {}", quote(text), line);
  }
}

void ColumnProfile::add_number(std::string_view text, std::optional<double> with_point,
                               std::optional<double> with_comma, uint64_t line) {
  ++numbers_;
  leading_zero_ |= has_leading_zero(text);
  point_only_ += with_comma ? 0 : 1;
  comma_only_ += with_point ? 0 : 1;
  if (with_point && with_comma && std::abs(*with_point - *with_comma) > 0) {
    doubtful_comma_ |= text.find(',') != std::string_view::npos;
    if (doubt_.empty()) doubt_ = formatted("line {}: {}", line, quote(text));
  }
}

bool ColumnProfile::nearly_all(uint64_t count) const {
  return count == values_ || (count >= 20 && values_ - count <= std::max<uint64_t>(1, values_ / 100));
}

ColumnType ColumnProfile::type() const {
  if (values_ == 0) return marks_ == 0 ? ColumnType::kNull : ColumnType::kString;
  if (nearly_all(numbers_) && !leading_zero_) return fractional_ ? ColumnType::kFloat : ColumnType::kInteger;
  if (booleans_ == values_ && marks_ == 0) return ColumnType::kBoolean;
  return nearly_all(times_) ? ColumnType::kTime : ColumnType::kString;
}

uint8_t ColumnProfile::date_orders() const {
  if (day_first_only_ == 0 && month_first_only_ == 0) return kEitherOrder;
  return day_first_only_ >= month_first_only_ ? kDayFirst : kMonthFirst;
}

char ColumnProfile::own_decimal() const {
  if (!nearly_all(numbers_) || point_only_ + comma_only_ == 0) return '\0';
  return point_only_ >= comma_only_ ? '.' : ',';
}

bool ColumnProfile::is_open() const {
  return values_ == 0 || (type() == ColumnType::kTime && date_orders() == kEitherOrder && !doubt_.empty());
}

void ColumnProfile::conclude(std::span<const ColumnProfile> profiles, const ReadOptions& options, char separator,
                             FileLayout& layout) {
  const bool has_points = std::ranges::count(profiles, '.', &ColumnProfile::own_decimal) > 0;
  const bool has_commas = std::ranges::count(profiles, ',', &ColumnProfile::own_decimal) > 0;
  char given = options.decimal.value_or('\0');
  if (given == '\0' && (options.thousands == ',' || options.thousands == '.'))
    given = options.thousands == ',' ? '.' : ',';
  const char common = has_points == has_commas ? '\0' : has_points ? '.' : ',';

  for (size_t i = 0; i < profiles.size(); ++i) {
    const ColumnProfile& profile = profiles[i];
    FileColumn& item = layout.columns[i];
    item.column.type = profile.type();
    item.column.na_is_value = !options.nulls && item.column.type == ColumnType::kString && profile.is_na_a_code();
    const char decimal = given != '\0' ? given : profile.own_decimal() != '\0' ? profile.own_decimal() : common;
    item.spelling.decimal = decimal != '\0' ? decimal : '.';
    item.spelling.grouped = options.thousands != '\0';
    item.spelling.date_orders = options.date_order.empty()
                                    ? profile.date_orders()
                                    : uint8_t{options.date_order == "dmy" ? kDayFirst : kMonthFirst};
    if (item.column.type == ColumnType::kBoolean) {
      item.spelling.true_text = profile.true_text_;
      item.spelling.false_text = profile.false_text_;
    }
    // 1.234 is a plain decimal unless semicolons suggest a locale where it is a thousand and more.
    const bool doubtful_number =
        item.column.type == ColumnType::kFloat && decimal == '\0' && (profile.doubtful_comma_ || separator == ';');
    if (doubtful_number || (item.column.type == ColumnType::kTime && item.spelling.date_orders == kEitherOrder))
      item.note = profile.doubt_;
    const uint64_t typed = std::max(profile.numbers_, profile.times_);
    if (item.column.type == ColumnType::kString && !profile.leading_zero_ && typed * 4 >= profile.values_ * 3 &&
        !profile.first_word_.empty()) {
      layout.warnings.emplace_back(
          "mixed_column",
          formatted("column {} is mostly {}, but is read as text because of cells such as {}. If those "
                    "mean a missing value, pass them to --null.",
                    quote(item.column.name), typed == profile.numbers_ ? "numbers" : "dates", profile.first_word_));
    }
  }
}

}  // namespace headrace
