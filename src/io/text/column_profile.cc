#include "io/text/column_profile.h"
#include <cmath>
#include "base/hash.h"
#include "values/parse_time.h"

namespace headrace {
namespace {

/// How many of a column's first numbers are used to tell whether they repeat.
constexpr uint64_t kWatchedNumbers = 512;
/// With at most this many distinct numbers, each can be learned as a category.
constexpr size_t kMaxCodes = 32;
/// More distinct words than this cannot all be spellings of a missing value, unless words are rare in the column.
constexpr size_t kMaxMissingWords = 8;

}  // namespace

void ColumnProfile::Example::note(uint64_t cell_place, std::string_view cell) {
  if (text.empty()) *this = {cell_place, quote(cell)};
}

std::string ColumnProfile::Example::describe(Format format) const {
  return text.empty() ? "" : formatted("{} {}: {}", is_columnar(format) ? "row" : "line", place, text);
}

void ColumnProfile::add(std::string_view text, uint64_t place, const KnownSpellings& known) {
  text = trim(text);
  if (known.nulls.has_among_numbers(text)) {
    has_blank_ |= text.empty();
    null_words_ |= null_word_bit(text);
    marks_ += known.nulls.has(text) ? 0 : 1;
    return;
  }
  ++values_;
  if (std::ranges::all_of(text, is_capital)) {
    ++capitals_;
    codes_ += text.size() == 2 ? 1 : 0;
  }
  if (double value = 0; parse_small_integer(text, value)) {
    add_number(text, value, value, place, known);
    return;
  }
  if (is_plainly_text()) {
    role_.add_text(text);
    return;
  }
  if (const std::optional<double> time = parse_time(text, known.date_formats)) {
    ++times_;
    role_.add_time(text, *time);
    return;
  }
  const std::optional<double> with_point = parse_number(text, '.', true);
  const std::optional<double> with_comma = parse_number(text, ',', true);
  if (with_point || with_comma) {
    fractions_ += text.find_first_of(".,eE%:") != std::string_view::npos ? 1 : 0;
    add_number(text, with_point, with_comma, place, known);
  } else {
    role_.add_text(text);
    add_other(text, place);
  }
}

bool ColumnProfile::count_number(bool is_fraction) {
  if (numbers_ < kWatchedNumbers || !has_plain_numbers()) return false;
  ++values_;
  ++numbers_;
  fractions_ += is_fraction ? 1 : 0;
  return true;
}

void ColumnProfile::add_number(std::string_view text, std::optional<double> with_point,
                               std::optional<double> with_comma, uint64_t place, const KnownSpellings& known) {
  if (!has_plain_numbers()) {
    if (parse_time(text, known.date_formats) || parse_time(text, kDayFirst)) {
      ++date_numbers_;
    } else if (is_null_date(text)) {
      ++null_dates_;
    }
  }
  ++numbers_;
  if (numbers_ <= kWatchedNumbers) seen_numbers_.set(hash64(text) % seen_numbers_.size());
  role_.add_number(with_point.value_or(with_comma.value_or(0)));
  padded_ += has_leading_zero(text) ? 1 : 0;
  min_number_length_ = std::min(min_number_length_, text.size());
  max_number_length_ = std::max(max_number_length_, text.size());
  point_only_ += with_comma ? 0 : 1;
  comma_only_ += with_point ? 0 : 1;
  if (with_point && with_comma && std::abs(*with_point - *with_comma) > 0) {
    doubtful_comma_ |= text.find(',') != std::string_view::npos;
    doubt_.note(place, text);
  }
}

void ColumnProfile::add_other(std::string_view text, uint64_t place) {
  if (const std::optional<bool> truth = parse_boolean(text, false)) {
    ++booleans_;
    if (std::string& spelling = *truth ? true_text_ : false_text_; spelling.empty()) spelling = text;
  }
  if (is_word(text)) {
    ++words_;
    seen_words_.set(hash64(text) % seen_words_.size());
  } else if (const auto day_first = parse_time(text, kDayFirst), month_first = parse_time(text, kMonthFirst);
             day_first || month_first || is_null_date(text)) {
    ++times_;
    day_first_only_ += day_first && !month_first ? 1 : 0;
    month_first_only_ += month_first && !day_first ? 1 : 0;
    role_.add_time(text, day_first.value_or(month_first.value_or(-1)));
    if (day_first != month_first) doubt_.note(place, text);
    return;
  } else if (looks_like_date(text)) {
    if (unknown_dates_ == 0) odd_cell_ = {};  // The first such date replaces any earlier example.
    ++unknown_dates_;
  } else {
    const bool ends_in_capital = is_capital(text.back()) && text.find(' ') == std::string_view::npos;
    if (is_letter(text[0]) || ends_in_capital) ++lettered_codes_;
  }
  odd_cell_.note(place, text);
}

bool ColumnProfile::is_plainly_text() const {
  return values_ > 256 && (numbers_ + times_ + booleans_ + unknown_dates_) * 4 < values_;
}

bool ColumnProfile::nearly_all(uint64_t count) const {
  return count == values_ || (count >= 20 && values_ - count <= std::max<uint64_t>(1, values_ / 100));
}

bool ColumnProfile::is_rest_words(uint64_t count) const {
  const bool are_few = seen_words_.count() <= kMaxMissingWords || words_ * 10 <= values_;
  return count >= words_ && are_few && nearly_all(count + words_);
}

bool ColumnProfile::numbers_repeat() const {
  const auto bits = static_cast<double>(seen_numbers_.size());
  const double distinct = -bits * std::log(1 - static_cast<double>(seen_numbers_.count()) / bits);  // Linear counting.
  return distinct < 0.8 * static_cast<double>(std::min(numbers_, kWatchedNumbers));
}

bool ColumnProfile::are_measures() const {
  return seen_numbers_.count() > kMaxCodes || (numbers_ >= 8 && !numbers_repeat());
}

bool ColumnProfile::are_padded_codes() const {
  if (padded_ == 0) return false;
  // Codes such as 038.9 repeat, and amounts such as 007.50 seldom do.
  if (fractions_ >= padded_) return padded_ * 20 > numbers_ && numbers_repeat();
  const bool is_stray = padded_ * 100 <= numbers_ && min_number_length_ != max_number_length_ && !numbers_repeat();
  return !is_stray;
}

ColumnProfile::Reading ColumnProfile::reading() const {
  using enum ColumnType;
  if (values_ == 0) return {marks_ == 0 ? kNull : kString};
  if (booleans_ == values_ && marks_ == 0) return {kBoolean};
  const bool numbers_are_dates = date_numbers_ > 0 && !has_plain_numbers();
  const uint64_t dates = times_ + (numbers_are_dates ? numbers_ : 0);
  if (nearly_all(dates)) return {kTime, false, numbers_are_dates};
  if (dates > 1 && is_rest_words(dates)) return {kTime, true, numbers_are_dates};
  if (are_padded_codes()) return {kString};
  const ColumnType number = fractions_ > 0 ? kFloat : kInteger;
  if (nearly_all(numbers_)) return {number};
  if (!are_measures()) return {kString};
  if (is_rest_words(numbers_)) return {number, true};
  // A few cells such as "12 kg" or "<0.5" should give an error, since the column would be useless as text.
  const bool may_be_codes = fractions_ * 2 < numbers_ && (numbers_repeat() || lettered_codes_ > 0);
  return {numbers_ * 10 >= values_ * 9 && !may_be_codes ? number : kString};
}

TypeEvidence ColumnProfile::evidence(ColumnType type) const {
  if (values_ == 0) return TypeEvidence::kEmpty;
  if (type != ColumnType::kString)
    return type == ColumnType::kInteger && are_measures() ? TypeEvidence::kMeasures : TypeEvidence::kNone;
  const bool are_nearly_all_dates = (unknown_dates_ + times_) * 20 >= (values_ - words_) * 19;
  if (unknown_dates_ > 0 && are_nearly_all_dates && words_ * 2 < values_) return TypeEvidence::kUnknownDates;
  const bool has_only_values_and_words = numbers_ + times_ + words_ == values_ && !are_padded_codes();
  return has_only_values_and_words ? TypeEvidence::kValuesAndWords : TypeEvidence::kNone;
}

uint8_t ColumnProfile::date_orders() const {
  if (day_first_only_ == 0 && month_first_only_ == 0) return kEitherOrder;
  return day_first_only_ >= month_first_only_ ? kDayFirst : kMonthFirst;
}

char ColumnProfile::own_decimal() const {
  if (numbers_ * 2 < values_ || point_only_ + comma_only_ == 0) return '\0';
  return point_only_ >= comma_only_ ? '.' : ',';
}

bool ColumnProfile::would_ignore(std::string_view text, const KnownSpellings& known) const {
  text = trim(text);
  const bool is_new_spelling = (text.empty() && !has_blank_) || (null_word_bit(text) & ~null_words_) != 0;
  return known.nulls.has(text) && known.nulls.has_among_numbers(text) && !is_new_spelling;
}

bool ColumnProfile::is_open() const {
  return values_ == 0 || (type() == ColumnType::kTime && date_orders() == kEitherOrder && !doubt_.text.empty());
}

void ColumnProfile::describe(const ReadOptions& options, FileColumn& item, FileLayout& layout) const {
  const auto [type, words_are_missing, numbers_are_dates] = reading();
  item.column.type = type;
  item.evidence = evidence(type);
  item.role = role_.evidence(item.column);
  item.rules.words_are_missing = words_are_missing;
  item.rules.numbers_are_dates = numbers_are_dates;
  if (words_are_missing || numbers_are_dates)
    item.stored_type = numbers_ == values_ && padded_ == 0 ? ColumnType::kInteger : ColumnType::kString;
  if (words_are_missing || item.evidence == TypeEvidence::kUnknownDates)
    item.odd_cell = odd_cell_.describe(layout.format);
  item.spelling.grouped = options.thousands != '\0';
  const bool follows_model = options.date_order.empty() && date_orders() == kEitherOrder;
  const std::string& order = follows_model ? options.learned.date_order : options.date_order;
  item.spelling.date_orders = date_orders();
  if (!order.empty()) item.spelling.date_orders = order == "dmy" ? kDayFirst : kMonthFirst;
  if (type == ColumnType::kBoolean) {
    item.spelling.true_text = true_text_;
    item.spelling.false_text = false_text_;
  }
  if (type == ColumnType::kTime && item.spelling.date_orders == kEitherOrder)
    item.note = doubt_.describe(layout.format);
  if (type != ColumnType::kString) return;
  item.rules.value_words = is_na_a_code() ? kWordNa : 0;
  item.has_label_like_nulls = (null_words_ & kLabelLikeNullWords) != 0;
  const uint64_t typed = std::max(numbers_, times_);
  if (padded_ == 0 && typed * 4 >= values_ * 3 && !odd_cell_.text.empty()) {
    layout.warnings.emplace_back(
        "mixed_column",
        formatted("column {} is mostly {}, but is read as text because of cells such as {} on {} {}. If those mean a "
                  "missing value, pass them to [--null]."_msg,
                  quote(item.column.name), typed == numbers_ ? "numbers" : "dates", odd_cell_.text,
                  is_columnar(layout.format) ? "row" : "line", odd_cell_.place));
  }
}

void ColumnProfile::conclude(std::span<const ColumnProfile> profiles, const ReadOptions& options, char separator,
                             FileLayout& layout) {
  const bool has_points = std::ranges::count(profiles, '.', &ColumnProfile::own_decimal) > 0;
  const bool has_commas = std::ranges::count(profiles, ',', &ColumnProfile::own_decimal) > 0;
  char given = options.decimal.value_or('\0');
  if (given == '\0' && (options.thousands == ',' || options.thousands == '.'))
    given = options.thousands == ',' ? '.' : ',';
  char common = options.learned.decimal;
  if (has_points != has_commas) common = has_points ? '.' : ',';

  for (size_t i = 0; i < profiles.size(); ++i) {
    const ColumnProfile& profile = profiles[i];
    FileColumn& item = layout.columns[i];
    profile.describe(options, item, layout);
    char decimal = given;
    if (decimal == '\0') decimal = profile.own_decimal();
    if (decimal == '\0') decimal = common;
    item.spelling.decimal = decimal != '\0' ? decimal : '.';
    item.role.shows_decimal = decimal != '\0' && profile.numbers_ > 0 && item.column.type <= ColumnType::kFloat;
    // 1.234 is a plain decimal, unless semicolons suggest a locale in which it means 1234.
    if (item.column.type == ColumnType::kFloat && decimal == '\0' && (profile.doubtful_comma_ || separator == ';'))
      item.note = profile.doubt_.describe(layout.format);
  }
}

}  // namespace headrace
