#include "io/text/cell_converter.h"

namespace headrace {
namespace {

/// Each distinct run of letters and digits, in lower case. Their values shrink in a long text, so that it weighs no
/// more than a short one.
void append_words(std::string_view text, BatchColumn& out) {
  const auto in_word = [](char c) {
    return is_digit(c) || c < 0 || c >= '\x7f' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
  };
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
    : words_(options.nulls.value_or(std::vector<std::string>{"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT",
                                                             "NULL", "Null", "null", "?", "\\N"})),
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

bool CellConverter::uncommon_number(std::string_view text, double& value) const {
  const Spelling& spelling = plan_.source.spelling;
  std::optional<double> parsed;
  if (nulls_.has_among_numbers(text)) {
    parsed = kMissingNumber;
  } else if (plan_.target.type == ColumnType::kTime) {
    parsed = parse_time(text, spelling.date_orders == kMonthFirst ? kMonthFirst : kDayFirst);
    if (spelling.date_orders == kEitherOrder && parsed != parse_time(text, kMonthFirst)) return false;
  } else {
    if (plan_.target.type == ColumnType::kBoolean) parsed = parse_boolean(text, true);
    if (!parsed && !(plan_.inferred && has_leading_zero(text)))
      parsed = parse_number(text, spelling.decimal, spelling.grouped);
  }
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
  if (out.kind != CellKind::kNumber) return append_text(std::isnan(value) ? "" : format_number(value), out);
  out.numbers.push_back(value);
  return true;
}

bool CellConverter::append_boolean(bool value, BatchColumn& out) const {
  return out.kind == CellKind::kNumber ? append_number(value ? 1 : 0, out) : append_text(value ? "true" : "false", out);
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
  if (type == ColumnType::kTime && (parse_time(text, kDayFirst) || parse_time(text, kMonthFirst))) {
    problem = "does not settle, or does not follow, the order of day and month";
    remedy = "Pass --date-order dmy or --date-order mdy, or fix the cell.";
  } else if (type == ColumnType::kTime && parse_number(text, '.', false)) {
    remedy =
        "Write it as in 2026-01-31T08:30:00. A number counts as seconds since 1970, not milliseconds, and not in "
        "quotes.";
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
