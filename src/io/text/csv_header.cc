#include "io/text/csv_header.h"

#include <cstring>
#include <set>

#include "io/text/csv_head.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

using HeadRecords = std::span<const HeadRecord>;

constexpr size_t kMaxTitles = 40;

enum class FirstRow : uint8_t { kNames, kData, kEither };

/// Whether `record` looks like a title above the table. `fullest` is the most non-empty cells that any record has.
bool is_title(const HeadRecord& record, size_t width, size_t fullest) {
  if (record.filled() == 0 || (record.text.starts_with('#') && record.cells.size() != width)) return true;
  if (record.filled() == 1 && fullest > 2) return true;
  const bool sparse = record.filled() == 1 || record.filled() * 2 <= width;
  return width > 1 && sparse && (record.cells.size() != width || !record.cells[0].empty());
}

/// Returns a column's non-missing cells below the first record, skipping rows that repeat that record.
std::vector<std::string> cells_below(HeadRecords records, size_t column, const NullWords& nulls) {
  std::vector<std::string> cells;
  for (const HeadRecord& record : records.subspan(1)) {
    const bool repeats_first = record.cells.size() > 1 && record.text.ends_with(records[0].text) &&
                               record.text.size() <= records[0].text.size() + std::strlen("\ufeff");
    if (column < record.cells.size() && !repeats_first && !nulls.has_among_numbers(record.cells[column]))
      cells.push_back(record.cells[column]);
  }
  return cells;
}

bool are_nearly_all_typed(const std::vector<std::string>& cells) {
  const auto typed = static_cast<size_t>(std::ranges::count_if(cells, is_typed));
  return typed > 10 * (cells.size() - typed);
}

std::vector<TypedCell> typed_cells(const std::vector<std::string>& cells) {
  std::vector<TypedCell> typed;
  for (const std::string& cell : cells) {
    if (const std::optional<TypedCell> parsed = TypedCell::of(cell)) typed.push_back(*parsed);
  }
  return typed;
}

bool counts_from_zero(const std::vector<TypedCell>& cells) {
  double next = 0;
  return std::ranges::all_of(cells, [&](const TypedCell& cell) { return !cell.is_date && cell.value == next++; });
}

/// Whether the cells form a series that could name columns: 0, 1, 2, or years, dates, percentiles or wavelengths.
bool is_series(const std::vector<TypedCell>& cells) {
  if (cells.empty()) return false;
  if (counts_from_zero(cells) || std::ranges::all_of(cells, &TypedCell::is_date)) return true;
  const bool rises = std::ranges::adjacent_find(cells, std::greater_equal(), &TypedCell::value) == cells.end();
  const bool falls = std::ranges::adjacent_find(cells, std::less_equal(), &TypedCell::value) == cells.end();
  return (rises || falls) && (cells.size() >= 3 || std::ranges::all_of(cells, &TypedCell::is_year));
}

/// Whether a number or a date is unlike the other cells of its column.
bool is_out_of_place(const std::string& text, const std::vector<std::string>& others) {
  const TypedCell cell = TypedCell::of(text).value();
  const std::vector<TypedCell> column = typed_cells(others);
  if (column.empty()) return !others.empty();
  const auto is_rare = [&](auto test) { return std::ranges::count_if(column, test) * 4 < std::ssize(column); };
  if (cell.is_date) return is_rare(&TypedCell::is_date);
  if (cell.is_year()) return is_rare(&TypedCell::is_year);
  if (cell.is_whole() && is_rare(&TypedCell::is_whole)) return true;
  const auto [lowest, highest] = std::ranges::minmax(column, {}, &TypedCell::value);
  const double width = highest.value - lowest.value;
  return column.size() >= 4 && (cell.value < lowest.value - width || cell.value > highest.value + width);
}

/// Judges a first row that has numbers or dates, and has no word above a numeric or date column.
FirstRow judge_numbers(HeadRecords records, const NullWords& nulls) {
  const std::vector<std::string>& first = records[0].cells;
  const std::vector<TypedCell> series = typed_cells(first);
  const bool has_index_column = first[0].empty() && series.size() + 1 == first.size();
  const bool is_all_counting = counts_from_zero(series) && (has_index_column || series.size() == first.size());
  if (is_all_counting && (first.size() > 2 || has_index_column)) return FirstRow::kNames;  // As pandas writes them.
  if (!is_series(series) || records.size() < 2) return FirstRow::kData;

  size_t out_of_place = 0;
  size_t varied_columns = 0;
  for (size_t c = 0; c < first.size(); ++c) {
    if (!is_typed(first[c])) continue;
    const std::vector<std::string> cells = cells_below(records, c, nulls);
    out_of_place += is_out_of_place(first[c], cells) ? 1 : 0;
    varied_columns += std::set(cells.begin(), cells.end()).size() > 20 ? 1 : 0;
  }
  const std::vector<TypedCell> second = typed_cells(records[1].cells);
  if (counts_from_zero(series) && series.size() <= 2) {
    // Sorted data may well start with such small numbers.
    if (out_of_place == series.size() && is_all_counting) return FirstRow::kNames;
    const bool counts_rows = !second.empty() && second[0].value <= 1;
    const bool is_ambiguous = is_all_counting && series.size() == 2 && varied_columns == 2 && !counts_rows;
    return is_ambiguous ? FirstRow::kEither : FirstRow::kData;
  }
  // Amounts can look like years, so for years it is enough that most are out of place.
  const bool has_few_like_it = series[0].is_year() ? out_of_place * 2 > series.size() : out_of_place == series.size();
  if (!has_few_like_it) return FirstRow::kData;
  return series.size() > 1 || series[0].is_date ? FirstRow::kNames : FirstRow::kEither;
}

/// Returns a bit set of the kinds of character in `text`, and of whether it starts with a capital. It is 0 for a plain
/// word in lower case.
unsigned shape_of_text(const std::string& text) {
  constexpr unsigned kCapital = 1;
  constexpr unsigned kDigit = 2;
  constexpr unsigned kSpace = 4;
  constexpr unsigned kPunctuation = 8;
  unsigned shape = is_capital(text[0]) ? kCapital : 0;
  for (const char c : text) {
    if (is_digit(c)) shape |= kDigit;
    if (c == ' ') shape |= kSpace;
    if (std::strchr("./:@", c) != nullptr) shape |= kPunctuation;
  }
  return shape;
}

/// Judges a first row of words above columns of words. A column's name does not recur among its values, but a category
/// does.
FirstRow judge_words(HeadRecords records, const NullWords& nulls) {
  const std::vector<std::string>& first = records[0].cells;
  size_t category_columns = 0;
  size_t recurring = 0;
  size_t like_free_text = 0;
  for (size_t c = 0; c < first.size(); ++c) {
    const std::vector<std::string> cells = cells_below(records, c, nulls);
    const size_t distinct = std::set(cells.begin(), cells.end()).size();
    const auto repeats = std::ranges::count(cells, first[c]);
    // A form's tick box is often exported as its own name or a blank, so a column with one value shows nothing.
    if (distinct < 2 || first[c].empty()) continue;
    if (repeats > 0 || distinct * 4 <= cells.size()) {
      ++category_columns;
      recurring += repeats > 0 ? 1 : 0;
      continue;
    }
    // A first cell that is unlike the free text below it is a name. That outweighs a recurring word, since a column of
    // labels may be named after one of them, as in `text,spam`.
    if (std::ranges::count(cells, shape_of_text(first[c]), shape_of_text) * 20 < std::ssize(cells))
      return FirstRow::kNames;
    like_free_text += shape_of_text(first[c]) > 1 ? 1 : 0;
  }
  if (recurring == 0 || recurring * 2 < category_columns) return FirstRow::kNames;
  const bool is_conclusive = recurring + like_free_text >= std::min<size_t>(first.size(), 2) && records.size() >= 8;
  return recurring == category_columns && is_conclusive ? FirstRow::kData : FirstRow::kEither;
}

/// Whether a row with the header's cells could be data, as 0,1,2 could among small numbers.
bool could_be_data(HeadRecords records, const NullWords& nulls) {
  for (size_t c = 0; c < records[0].cells.size(); ++c) {
    const std::string& name = records[0].cells[c];
    const std::vector<std::string> cells = cells_below(records, c, nulls);
    if (is_typed(name) ? is_out_of_place(name, cells) : std::ranges::count(cells, name) == 0) return false;
  }
  return true;
}

/// Whether the first of `records` names the columns.
bool is_header(HeadRecords records, const NullWords& nulls, const std::string& file_name) {
  const std::vector<std::string>& first = records[0].cells;
  const bool has_typed_cells = std::ranges::any_of(first, is_typed);
  for (size_t c = 0; c < first.size(); ++c) {
    const bool is_name = !is_typed(first[c]) && !(has_typed_cells && nulls.has_among_numbers(first[c]));
    if (is_name && are_nearly_all_typed(cells_below(records, c, nulls))) return true;
  }
  const FirstRow verdict = has_typed_cells ? judge_numbers(records, nulls) : judge_words(records, nulls);
  if (verdict != FirstRow::kEither) return verdict == FirstRow::kNames;
  throw Error(ErrorKind::kData, "ambiguous_header",
              formatted("{}: the first row could be the columns' names or data: {}", file_name, quote_list(first, 6)),
              "Pass [--header yes] or [--header no]."_msg);
}

/// Whether the row below the header holds units, such as "kg" or "[m/s]", above the columns of numbers.
bool starts_with_units(HeadRecords body, const NullWords& nulls) {
  if (body.size() < 3 || std::ranges::any_of(body[0].cells, is_typed)) return false;
  constexpr size_t kMaxBareUnitBytes = 6;
  std::set<std::string> units;
  bool are_all_bracketed = true;
  for (size_t c = 0; c < body[0].cells.size(); ++c) {
    const std::string& cell = body[0].cells[c];
    if (nulls.has_among_numbers(cell)) continue;
    const std::vector<std::string> cells = cells_below(body, c, nulls);
    const bool is_bracketed = cell.starts_with('(') || cell.starts_with('[');
    // A word in a column of text, or a reading such as <0.5, makes it a row of data.
    const bool is_bare_unit = cell.size() <= kMaxBareUnitBytes && std::strchr("<>~0123456789", cell[0]) == nullptr &&
                              are_nearly_all_typed(cells);
    if (std::ranges::count(cells, cell) > 0 || !(is_bracketed || is_bare_unit)) return false;
    if (are_nearly_all_typed(cells)) units.insert(cell);
    are_all_bracketed &= is_bracketed;
  }
  const bool has_blanks = body[0].filled() < body[0].cells.size();
  return units.size() > 1 || (units.size() == 1 && (are_all_bracketed || has_blanks));
}

}  // namespace

CsvShape detect_header(const TextChunk& head, const std::string& file_name, const ReadOptions& options,
                       Dialect& dialect) {
  const std::vector<HeadRecord> records = first_records(head, dialect);
  CsvShape shape;
  if (records.empty()) return shape;
  const NullWords nulls(options);
  const size_t width = usual_width(records);
  const size_t fullest = std::ranges::max_element(records, {}, &HeadRecord::filled)->filled();
  size_t first = 0;
  while (!options.skip_rows && first < std::min(kMaxTitles, records.size() - 1) &&
         is_title(records[first], width, fullest))
    ++first;
  // A full-width row is a title only if a header follows it. Otherwise it is itself the header, or data with gaps.
  const auto padded =
      std::ranges::find_if(records, [&](const HeadRecord& r) { return r.cells.size() == width && r.filled() > 0; });
  if (padded < records.begin() + static_cast<ptrdiff_t>(first) &&
      (std::ranges::any_of(records[first].cells, is_typed) || options.header == false)) {
    first = padded - records.begin();
  }
  const std::span rest = std::span(records).subspan(first);
  shape.titles =
      std::ranges::count_if(std::span(records).first(first), [](const HeadRecord& r) { return r.filled() > 0; });
  shape.has_header = options.header ? *options.header : is_header(rest, nulls, file_name);
  shape.records_before_data = first + (shape.has_header ? 1 : 0);
  shape.names.resize(width);
  if (shape.has_header) {
    if (!could_be_data(rest, nulls)) dialect.header = rest[0].text;
    shape.names = rest[0].cells;
    if (shape.names[0].starts_with("# ")) shape.names[0].erase(0, 2);  // As NumPy writes it.
    const std::span body = rest.subspan(1);
    const auto all_rows = [&](auto test) { return !body.empty() && std::ranges::all_of(body, test); };
    if (all_rows([&](const HeadRecord& r) { return r.cells.size() == shape.names.size() + 1; })) {
      // Every row either ends in a separator, or starts with a row name, as R writes them.
      const bool trailing = all_rows([](const HeadRecord& r) { return r.cells.back().empty(); });
      std::set<std::string> starts;
      const bool named =
          dialect.separator != ',' && all_rows([&](const HeadRecord& r) { return starts.insert(r.cells[0]).second; });
      if (trailing || named) shape.names.emplace(trailing ? shape.names.end() : shape.names.begin());
    } else if (shape.names.back().empty() &&
               all_rows([&](const HeadRecord& r) { return r.cells.size() + 1 == shape.names.size(); })) {
      shape.names.pop_back();
    }
    shape.has_units = !options.skip_rows && starts_with_units(body, nulls);
    shape.records_before_data += shape.has_units ? 1 : 0;
  }
  dialect.fields_per_record = static_cast<uint32_t>(shape.names.size());
  return shape;
}

}  // namespace headrace
