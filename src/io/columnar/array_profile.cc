#include "io/columnar/array_profile.h"

#include "io/columnar/arrow_columns.h"
#include "io/columnar/arrow_values.h"
#include "values/parse_time.h"

namespace headrace {
namespace {

/// Profiling stops after this many rows, even if a column has had no value yet, or only ambiguous dates.
constexpr uint64_t kMaxFollowedRows = 1U << 20;
constexpr uint64_t kMaxCountedRows = 1U << 16;
constexpr uint64_t kMaxCountedCells = 1U << 21;
/// Whole numbers are codes if more than the first share of them are repeats. Above the second share, that needs no
/// warning.
constexpr double kShareOfCodeRepeats = 0.1;
constexpr double kShareOfClearRepeats = 0.75;

bool is_hex_digit(char c) { return is_digit(c) || (is_letter(c) && (c | 0x20) <= 'f'); }

int64_t list_length_at(const arrow::Array& lists, int64_t row) {
  if (lists.type_id() == arrow::Type::LIST) return as<arrow::ListArray>(lists).value_length(row);
  return lists.type_id() == arrow::Type::LARGE_LIST ? as<arrow::LargeListArray>(lists).value_length(row) : 0;
}

bool is_null_at(const arrow::Array& cells, int64_t row) {
  if (cells.IsNull(row) || cells.type_id() != arrow::Type::DICTIONARY) return cells.IsNull(row);
  const auto& coded = as<arrow::DictionaryArray>(cells);
  return coded.dictionary()->IsNull(coded.GetValueIndex(row));
}

}  // namespace

bool ArrayProfiles::Profile::repeats(double share) const {
  std::vector<uint32_t> sorted = hashes;
  std::ranges::sort(sorted);
  return static_cast<double>(std::ranges::unique(sorted).size()) > share * static_cast<double>(hashes.size());
}

ArrayProfiles::ArrayProfiles(const ReadOptions& options, const arrow::Schema& schema, FileLayout& layout)
    : options_(options),
      known_(options),
      layout_(layout),
      counted_rows_(std::clamp<uint64_t>(kMaxCountedCells / (layout.columns.size() + 1), 1, kMaxCountedRows)) {
  for (size_t c = 0; c < layout.columns.size(); ++c) {
    const FileColumn& item = layout.columns[c];
    const std::shared_ptr<arrow::DataType> type = type_at(schema, item);
    const bool is_plain_text = item.column.type == ColumnType::kString && type->id() != arrow::Type::EXTENSION;
    const bool may_hold_dates = arrow::is_numeric(value_type(*type).id()) && value_type(*type).bit_width() >= 32;
    const bool may_be_vector = item.item_type == ColumnType::kInteger && item.list_length == 0;
    if (!item.is_part && (is_plain_text || may_hold_dates || may_be_vector)) columns_[c];
  }
}

uint64_t ArrayProfiles::bytes() const {
  uint64_t total = 0;
  for (const auto& [column, profile] : columns_) {
    const bool is_text_column = layout_.columns[column].column.type == ColumnType::kString;
    total +=
        2 * sizeof(Profile) + (is_text_column ? std::min(counted_rows_, layout_.likely_rows) * sizeof(uint32_t) : 0);
  }
  return total;
}

bool ArrayProfiles::is_open(size_t column) const {
  const Profile& profile = columns_.at(column);
  const ColumnType stored = layout_.columns[column].column.type;
  const bool is_sampled = profile.rows >= profiled_rows(layout_.columns.size());
  if (profile.rows >= kMaxFollowedRows) return false;
  if (stored == ColumnType::kList) return !profile.list_length || (!is_sampled && profile.list_length != 0);
  if (stored != ColumnType::kString)
    return !is_sampled && (!profile.cells.has_plain_numbers() || profile.cells.role().may_hold_times());
  if (profile.cells.is_plainly_text()) return !is_sampled && profile.cells.role().may_be_free_text();
  return !is_sampled || profile.cells.is_open() ||
         (profile.cells.type() == ColumnType::kInteger && profile.rows < counted_rows_);
}

std::vector<size_t> ArrayProfiles::open_columns() const {
  std::vector<size_t> open;
  for (const auto& [column, profile] : columns_) {
    if (is_open(column)) open.push_back(column);
  }
  return open;
}

bool ArrayProfiles::may_be_retyped(size_t column, std::string_view min, std::string_view max) const {
  if (!known_.date_formats.empty()) return true;
  if (const Column& stored = layout_.columns[column].column; stored.type != ColumnType::kString) {
    const auto is_date = [](std::string_view text) { return is_time_in_some_order(text) || is_null_date(text); };
    const double lowest = parse_as<double>(min).value_or(0);
    const double highest = parse_as<double>(max).value_or(0);
    return (is_date(min) && is_date(max)) || std::max(-lowest, highest) >= kMaxExactInteger ||
           RoleProfile::may_hold_times(lowest, highest, stored.name);
  }
  // Words sort after numbers, and signs sort before them. So if the minimum and the maximum are both words or codes,
  // the column is unlikely to hold numbers.
  const auto is_word_or_code = [&](std::string_view text) {
    const bool starts_plainly = !text.empty() && (is_letter(text[0]) || is_digit(text[0]));
    return starts_plainly && std::ranges::any_of(text, is_letter) && !known_.nulls.has_among_numbers(text) &&
           !parse_number(text, '.', true) && !is_time_in_some_order(text) && !looks_like_date(text);
  };
  // The smallest of many hexadecimal hashes may consist of digits only.
  const bool are_hashes =
      min.size() == max.size() && std::ranges::all_of(max, is_hex_digit) && std::ranges::all_of(min, is_hex_digit);
  return !(is_word_or_code(min) || are_hashes) || !is_word_or_code(max);
}

bool ArrayProfiles::may_be_free_text(std::string_view min, std::string_view max, double mean_bytes) {
  constexpr double kMinBytesOfFreeText = 12;
  const auto has_space = [](std::string_view text) { return text.find(' ') != std::string_view::npos; };
  return has_space(min) || has_space(max) || (min.size() != max.size() && mean_bytes >= kMinBytesOfFreeText);
}

void ArrayProfiles::add(size_t column, const arrow::Array& cells) {
  Profile& profile = columns_.at(column);
  const ColumnType stored = layout_.columns[column].column.type;
  const uint64_t sampled_rows = profiled_rows(layout_.columns.size());
  for (int64_t row = 0; row < cells.length() && is_open(column); ++row) {
    ++profile.rows;
    if (is_null_at(cells, row)) continue;
    if (stored == ColumnType::kList) {
      const int64_t length = list_length_at(cells, row);
      if (length > 0) profile.list_length = profile.list_length.value_or(length) == length ? length : 0;
      continue;
    }
    const std::string text = text_at(cells, row);
    if (profile.rows <= sampled_rows || profile.cells.is_open()) profile.cells.add(text, profile.rows, known_);
    if (stored == ColumnType::kString && profile.hashes.size() < counted_rows_ && !known_.nulls.has(text))
      profile.hashes.push_back(category_hash(text));
  }
}

void ArrayProfiles::conclude() {
  FileLayout as_text{.format = layout_.format};
  std::vector<ColumnProfile> profiles;
  for (const auto& [column, profile] : columns_) {
    as_text.columns.push_back(layout_.columns[column]);
    profiles.push_back(profile.cells);
  }
  // A stored float says nothing about the decimal mark, so it must not influence the text columns.
  for (size_t p = 0; p < profiles.size(); ++p) {
    if (as_text.columns[p].column.type == ColumnType::kFloat) profiles[p].forget_decimal_mark();
  }
  ColumnProfile::conclude(profiles, options_, ',', as_text);
  std::ranges::move(as_text.warnings, std::back_inserter(layout_.warnings));
  auto found = as_text.columns.begin();
  for (const auto& [column, profile] : columns_) {
    FileColumn& item = layout_.columns[column];
    FileColumn& read = *found++;
    const ColumnType stored = item.column.type;
    const ColumnType type = read.column.type;
    const bool holds_codes =
        type == ColumnType::kInteger && stored == ColumnType::kString && profile.repeats(kShareOfCodeRepeats);
    const bool holds_numbers =
        stored == ColumnType::kString && (type == ColumnType::kInteger || type == ColumnType::kFloat);
    read.role.shows_decimal &= stored == ColumnType::kString;
    read.role.is_categorical = item.role.is_categorical;
    item.role = read.role;
    if (stored == ColumnType::kList) {
      set_list_role(item, profile.list_length.value_or(0));
    } else if ((type == ColumnType::kTime && stored != ColumnType::kFloat) || (holds_numbers && !holds_codes)) {
      item = std::move(read);
      item.stored_type = stored;
    } else if (holds_codes) {
      item.role.is_text_of_codes = true;
      item.role.has_many_codes = read.evidence == TypeEvidence::kMeasures;
      if (read.rules.words_are_missing) item.evidence = TypeEvidence::kValuesAndWords;
      if (profile.repeats(kShareOfClearRepeats)) continue;
      layout_.warnings.emplace_back("whole_numbers_as_text",
                                    formatted("column {} is text of whole numbers that repeat, so they are learned as "
                                              "codes. If they are amounts, pass [--types {}=int]."_msg,
                                              quote(item.column.name), printable(item.column.name)));
    } else if (stored == ColumnType::kString) {
      item.evidence = read.evidence;
      item.spelling = read.spelling;
      item.odd_cell = read.odd_cell;
    }
  }
}

}  // namespace headrace
