#include "io/text/cell_converter.h"
#include "io/text/parse_time.h"

namespace headrace {
namespace {

/// Each distinct run of letters and digits, in lower case. Their values shrink in a long text, so that it weighs no
/// more than a short one.
void append_words(std::string_view text, BatchColumn& out) {
  const auto in_word = [](char c) { return is_digit(c) || c < 0 || c >= '\x7f' || is_letter(c); };
  const std::string folded = lower(text);
  std::vector<uint32_t> words;
  for (auto start = folded.begin(); (start = std::find_if(start, folded.end(), in_word)) != folded.end();) {
    const auto end = std::find_if_not(start, folded.end(), in_word);
    words.push_back(category_hash({std::exchange(start, end), end}));
  }
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  const double value = std::min(1.0, 4 / std::sqrt(static_cast<double>(words.size())));
  for (const uint32_t word : words) out.push_value(word, value);
  out.end_cell();
}

}  // namespace

NullWords::NullWords(const ReadOptions& options)
    : words_(options.nulls.value_or(std::vector<std::string>(kDefaultNullWords.begin(), kDefaultNullWords.end()))),
      is_default_(!options.nulls) {
  for (const std::string& word : words_) {
    longest_ = std::max(longest_, word.size());
    starts_.at(static_cast<unsigned char>(word[0])) = true;
  }
}

bool NullWords::listed(std::string_view text) const { return std::ranges::find(words_, text) != words_.end(); }

bool NullWords::has_among_numbers(std::string_view text) const {
  return has(text) || (is_default_ && (text == "None" || text == "na" || text == "-" || text == "."));
}

bool CellConverter::is_missing_word(std::string_view text, ValueNames& names) const {
  const NullWordSet word = null_word_bit(text);
  if ((word & plan_.source.rules.value_words) != 0) return false;
  if ((word & kLabelLikeNullWords) != 0) names.note(category_hash(text), text);
  return true;
}

std::optional<double> CellConverter::time(std::string_view text) const {
  const Spelling& spelling = plan_.source.spelling;
  if (const std::optional<double> as_given = parse_time(text, spelling.date_formats)) return as_given;
  const std::optional<double> parsed = parse_time(text, spelling.date_orders == kMonthFirst ? kMonthFirst : kDayFirst);
  if (spelling.date_orders == kEitherOrder && parsed != parse_time(text, kMonthFirst)) return std::nullopt;
  return !parsed && is_null_date(text) ? kMissingNumber : parsed;
}

bool CellConverter::uncommon_number(std::string_view text, double& value) const {
  const ColumnType type = plan_.target.type;
  std::optional<double> parsed;
  if (nulls_.has_among_numbers(text)) {
    parsed = kMissingNumber;
  } else if (type == ColumnType::kTime) {
    parsed = time(text);
  } else {
    if (type == ColumnType::kBoolean) parsed = parse_boolean(text, true);
    const bool may_be_code = plan_.inferred && type != ColumnType::kFloat && has_leading_zero(text);
    if (!parsed && !may_be_code)
      parsed = parse_number(text, plan_.source.spelling.decimal, plan_.source.spelling.grouped);
  }
  if (!parsed && plan_.source.rules.words_are_missing && is_word(text)) parsed = kMissingNumber;
  value = parsed.value_or(0);
  return parsed.has_value();
}

bool CellConverter::append_text(std::string_view text, BatchColumn& out) const {
  if (out.kind == CellKind::kCategory) {
    out.hashes.push_back(category(text, out.names));
  } else if (double value = 0; out.kind == CellKind::kNumber) {
    if (!number(text, value)) return false;
    out.numbers.push_back(value);
  } else if (nulls_.has(trim(text))) {
    out.end_cell();
  } else if (plan_.target.type == ColumnType::kText) {
    append_words(text, out);
  } else {
    return false;
  }
  return true;
}

bool CellConverter::append_number(double value, BatchColumn& out) const {
  if (out.kind != CellKind::kNumber || plan_.source.rules.numbers_are_dates)
    return append_text(std::isnan(value) ? "" : format_number(value), out);
  out.numbers.push_back(value);
  return true;
}

bool CellConverter::append_boolean(bool value, BatchColumn& out) const {
  return out.kind == CellKind::kNumber ? append_number(value ? 1 : 0, out) : append_text(value ? "true" : "false", out);
}

void CellConverter::push_item(int64_t position, std::optional<double> number, uint32_t name, BatchColumn& out) const {
  // The name "7" has the hash of position 7, so a list that has both needs other hashes for its names.
  constexpr uint32_t kNameSalt = 0x9e3779b9;
  const ListRole role = plan_.source.rules.list_role;
  if (number && role != ListRole::kSet) out.push_value(number_hash(static_cast<double>(position)), *number);
  if (name == kMissingCategory || (number && role == ListRole::kVector)) return;
  out.push_value(role == ListRole::kBoth ? std::max(mix32(name ^ kNameSalt), 1U) : name, 1);
}

bool CellConverter::forgive(BatchColumn& out) const {
  if (!plan_.is_unused) return false;
  out.append_missing(1);
  out.names.note_bad_cell();
  return true;
}

Error CellConverter::complaint(const std::string& place, std::string_view text) const {
  text = trim(text);
  const std::string name = printable(plan_.target.name);
  const ColumnType type = plan_.target.type;
  std::string problem = type == ColumnType::kBoolean ? "is neither true nor false"
                        : type == ColumnType::kTime  ? "is not a date or time"
                        : type == ColumnType::kList  ? "is not a list"
                                                     : "is not a number";
  std::string remedy =
      plan_.inferred ? formatted(
                           "The column's other values are. Fix the cell, or pass --types {}=string "
                           "to read them all as categories, or --null to call it missing.",
                           name)
                     : formatted("The column has to be read as {}. Fix the cell, or pass --null to call it missing.",
                                 type_name(type));
  const char other_decimal = plan_.source.spelling.decimal == '.' ? ',' : '.';
  if (type == ColumnType::kTime && is_time_in_some_order(text)) {
    problem = "does not settle, or does not follow, the order of day and month";
    remedy = "Pass --date-order dmy or --date-order mdy, or fix the cell.";
  } else if (type == ColumnType::kTime && !plan_.source.rules.numbers_are_dates && parse_number(text, '.', false)) {
    remedy =
        "Write it as in 2026-01-31T08:30:00. A number counts as seconds since 1970, not milliseconds, and not in "
        "quotes.";
  } else if (type == ColumnType::kTime && looks_like_date(text)) {
    remedy += " If it is a date in another form, pass --date-format.";
  } else if (type != ColumnType::kTime && plan_.inferred && has_leading_zero(text) && parse_number(text, '.', false)) {
    problem = "starts with a zero, unlike the numbers before it";
    remedy = formatted("Pass --types {0}=string if these are codes, or --types {0}=float if they are numbers.", name);
  } else if (type != ColumnType::kTime && parse_number(text, other_decimal, true)) {
    remedy += formatted(" If the decimal mark is '{0}', pass --decimal '{0}'.", other_decimal);
  }
  return {ErrorKind::kData, "bad_cell",
          formatted("{}, column {}: {} {}", place, quote(plan_.source.column.name), quote(text), problem), remedy};
}

}  // namespace headrace
