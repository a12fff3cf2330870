#include "values/cell_converter.h"
#include "base/unicode.h"
#include "values/parse_time.h"
#include "values/scanning.h"

namespace headrace {
namespace {

/// Hashes each run of letters and digits, in lower case. With `folds`, case is folded in every script, and each Chinese
/// or Japanese character counts as a word.
std::vector<uint32_t> hash_words(std::string_view text, bool folds) {
  constexpr size_t kIdeographBytes = 3;
  const auto in_word = [](char c) { return is_digit(c) || static_cast<unsigned char>(c) >= 0x7f || is_letter(c); };
  const auto stands_alone = [folds](char c) { return folds && starts_ideograph(c); };
  const std::string folded = folds ? case_folded(text) : lower(text);
  std::vector<uint32_t> words;
  auto start = std::find_if(folded.begin(), folded.end(), in_word);
  while (start != folded.end()) {
    const auto end = stands_alone(*start)
                         ? std::ranges::next(start, kIdeographBytes, folded.end())
                         : std::find_if(start, folded.end(), [&](char c) { return !in_word(c) || stands_alone(c); });
    words.push_back(category_hash({start, end}));
    start = std::find_if(end, folded.end(), in_word);
  }
  return words;
}

/// Appends a cell with one value for each distinct word. The values shrink in a long text, so that it weighs no more
/// than a short one.
void append_words(std::vector<uint32_t> words, BatchColumn& out) {
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  const double value = std::min(1.0, 4 / std::sqrt(static_cast<double>(words.size())));
  for (const uint32_t word : words) out.push_value(word, value);
  out.end_cell();
}

const char* type_mismatch_text(ColumnType type) {
  switch (type) {
    case ColumnType::kBoolean: return "is neither true nor false";
    case ColumnType::kTime: return "is not a date or time";
    case ColumnType::kList: return "is not a list";
    default: return "is not a number";
  }
}

}  // namespace

NullWords::NullWords(const ReadOptions& options)
    : words_(options.nulls.value_or(std::vector<std::string>(kDefaultNullWords.begin(), kDefaultNullWords.end()))),
      is_default_(!options.nulls) {
  for (const std::string& word : words_) {
    max_length_ = std::max(max_length_, word.size());
    starts_.at(static_cast<unsigned char>(word[0])) = true;
    if (const std::optional<double> number = parse_number(word, '.', false); number && std::isfinite(*number))
      numbers_.push_back(canonical_number(*number));
    if (const std::optional<double> time = parse_time(word, kDayFirst)) numbers_.push_back(*time);
  }
}

bool NullWords::listed(std::string_view text) const { return std::ranges::find(words_, text) != words_.end(); }

bool NullWords::has_among_numbers(std::string_view text) const {
  return has(text) || (is_default_ && (text == "None" || text == "na" || text == "-" || text == "."));
}

bool CellConverter::is_missing_word(std::string_view text, ValueNames& names) const {
  const NullWordSet word = null_word_bit(text);
  if ((word & plan_.source.rules.value_words) != 0) return false;
  if ((word & kLabelLikeNullWords) != 0)
    names.note(plan_.source.rules.folds_spellings ? spelled_hash(text) : category_hash(text), text);
  return true;
}

std::string_view CellConverter::as_trained_boolean(std::string_view text) const {
  const std::vector<std::string>& trained = plan_.source.rules.expected.truth_texts;
  const std::optional<bool> truth = parse_boolean(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text, true);
  return truth && trained.size() == 2 ? trained[*truth ? 1 : 0] : text;
}

double CellConverter::local_time(double instant, int32_t own_offset) const {
  constexpr int32_t kSummerTime = 3600;
  const CellRules& rules = plan_.source.rules;
  if (!rules.is_local) return instant;
  const int32_t offset = rules.zone.offset_at(instant);
  const bool is_other_season =
      rules.zone.may_have_seasons && own_offset != 0 && std::abs(own_offset - offset) == kSummerTime;
  return instant + (rules.zone.name.empty() || is_other_season ? own_offset : offset);
}

// Tries the trained unit first, and then the others. Units differ by a factor of a thousand or so, so at most one gives
// a time near the training range.
double CellConverter::time_of_number(double number) const {
  const CellRules& rules = plan_.source.rules;
  const auto in_unit = [&](TimeUnit unit) {
    const double time = to_seconds(number, unit);
    return unit >= TimeUnit::kSerialDays ? time : local_time(time, 0);
  };
  const double as_trained = in_unit(rules.time_unit);
  if (std::isnan(number) || rules.expected.allows(as_trained)) return as_trained;
  for (const TimeUnit unit : kTimeUnits) {
    if (rules.expected.allows(in_unit(unit))) return in_unit(unit);
  }
  return parse_time(format_number(number), kDayFirst).value_or(as_trained);
}

std::optional<double> CellConverter::time(std::string_view text) const {
  const Spelling& spelling = plan_.source.spelling;
  const CellRules& rules = plan_.source.rules;
  std::optional<double> parsed = parse_time(text, spelling.date_formats);
  if (!parsed) {
    parsed = parse_time(text, spelling.date_orders == kMonthFirst ? kMonthFirst : kDayFirst);
    if (spelling.date_orders == kEitherOrder && parsed != parse_time(text, kMonthFirst)) return std::nullopt;
  }
  if (parsed) {
    const std::optional<int32_t> offset = rules.is_local ? utc_offset_of(text) : std::nullopt;
    return offset ? local_time(*parsed, *offset) : *parsed;
  }
  if (is_null_date(text)) return kMissingNumber;
  const bool takes_numbers =
      rules.expected.has_times() || (rules.is_local && plan_.source.column.type <= ColumnType::kFloat);
  const std::optional<double> number = takes_numbers ? parse_number(text, spelling.decimal, false) : std::nullopt;
  const bool is_clock = text.find(':') != std::string_view::npos;
  return number && !is_clock ? std::optional(time_of_number(*number)) : std::nullopt;
}

bool CellConverter::parse_slowly(std::string_view text, double& value) const {
  const ColumnType type = plan_.target.type;
  std::optional<double> parsed;
  if (nulls_.has_among_numbers(text)) {
    parsed = kMissingNumber;
  } else if (type == ColumnType::kTime) {
    parsed = time(text);
  } else {
    if (type == ColumnType::kBoolean || !plan_.source.rules.expected.truth_texts.empty())
      parsed = parse_boolean(text, true);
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
    append_words(hash_words(text, plan_.source.rules.folds_spellings), out);
  } else {
    return false;
  }
  return true;
}

bool CellConverter::append_number(double value, BatchColumn& out) const {
  if (out.kind != CellKind::kNumber || plan_.source.rules.numbers_are_dates)
    return append_text(std::isnan(value) ? "" : format_number(value), out);
  if (plan_.target.type == ColumnType::kTime) {
    const bool is_null_time = value == 0 && plan_.source.rules.is_local;
    value = is_null_time ? kMissingNumber : time_of_number(value);
  }
  out.numbers.push_back(value);
  return true;
}

void CellConverter::apply_null_numbers(BatchColumn& cells) const {
  if (plan_.source.rules.is_format_2) return;
  for (const double null : nulls_.numbers()) std::ranges::replace(cells.numbers, null, kMissingNumber);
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

bool CellConverter::append_missing_if_unused(BatchColumn& out) const {
  if (!plan_.is_unused) return false;
  out.append_missing(1);
  out.names.note_bad_cell();
  return true;
}

Error wrong_kind_error(const std::string& place, const std::string& column, const std::string& found,
                       const std::string& trained) {
  return {
      ErrorKind::kData, "wrong_kind",
      formatted("{}, column {}: it holds {}, but the model was trained on {}", place, quote(column), found, trained),
      "Give the column as it was in training. To predict with its cells as unknown values, pass [--allow-unknown=true]."_msg};
}

std::optional<Error> CellConverter::wrong_kind(const BatchColumn& cells, uint8_t forms,
                                               const std::string& place) const {
  const ExpectedCells& expected = plan_.source.rules.expected;
  const std::string& name = plan_.source.column.name;
  if (!expected.is_checked || !expected.truth_texts.empty()) return std::nullopt;
  if (forms != 0 && expected.forms != 0 && (forms & expected.forms) == 0) {
    return forms == kNumerals ? wrong_kind_error(place, name, "only numbers or dates", "names")
                              : wrong_kind_error(place, name, "only names", "numbers");
  }
  if (!expected.has_times()) return std::nullopt;
  const auto first = std::ranges::find_if(cells.numbers, [](double time) { return !std::isnan(time); });
  if (first == cells.numbers.end() ||
      std::ranges::any_of(cells.numbers, [&](double time) { return expected.allows(time); }))
    return std::nullopt;
  return wrong_kind_error(
      place, name,
      "impossible times, such as " + (std::abs(*first) < kMaxTime ? format_time(*first) : format_number(*first)),
      "times around " + format_time((expected.earliest + expected.latest) / 2).substr(0, 4));
}

Error CellConverter::bad_cell_error(const std::string& place, std::string_view text) const {
  text = trim(text);
  const std::string name = printable(plan_.target.name);
  const ColumnType type = plan_.target.type;
  std::string problem = type_mismatch_text(type);
  std::string remedy =
      plan_.inferred
          ? formatted(
                "The column's other values are. Fix the cell, or pass [--types {}=string] "
                "to read them all as categories, or [--null] to call it missing."_msg,
                name)
          : formatted("The column has to be read as {}. Fix the cell, or pass [--null] to call it missing{}."_msg,
                      type_name(type),
                      plan_.source.rules.expected.is_checked ? ", or [--allow-unknown] for all such cells"_msg : "");
  const char other_decimal = plan_.source.spelling.decimal == '.' ? ',' : '.';
  if (type == ColumnType::kTime && is_time_in_some_order(text)) {
    problem = "does not settle, or does not follow, the order of day and month";
    remedy = "Pass [--date-order dmy] or [--date-order mdy], or fix the cell."_msg;
  } else if (type == ColumnType::kTime && !plan_.source.rules.numbers_are_dates && parse_number(text, '.', false)) {
    remedy =
        "Write it as in 2026-01-31T08:30:00. A number counts as seconds since 1970, not milliseconds, and not in "
        "quotes.";
  } else if (type == ColumnType::kTime && looks_like_date(text)) {
    remedy += " If it is a date in another form, pass [--date-format]."_msg;
  } else if (type != ColumnType::kTime && plan_.inferred && has_leading_zero(text) && parse_number(text, '.', false)) {
    problem = "starts with a zero, unlike the numbers before it";
    remedy = formatted("Pass [--types {0}=string] if these are codes, or [--types {0}=float] if they are numbers."_msg,
                       name);
  } else if (type != ColumnType::kTime && parse_number(text, other_decimal, true)) {
    remedy += formatted(" If the decimal mark is '{0}', pass [--decimal '{0}']."_msg, other_decimal);
  }
  return {ErrorKind::kData, "bad_cell",
          formatted("{}, column {}: {} {}", place, quote(plan_.source.column.name), quote(text), problem), remedy};
}

}  // namespace headrace
