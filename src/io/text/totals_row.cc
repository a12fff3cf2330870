#include "io/text/totals_row.h"

#include <cmath>
#include <cstring>
#include <deque>
#include <set>

#include "io/text/csv_record.h"
#include "io/text/record_cutter.h"
#include "values/parse_values.h"

namespace headrace {
namespace {

using RowCells = std::vector<std::string>;

/// Totals may be followed by a row of means, and by a note or two.
constexpr size_t kMaxClosingRows = 4;
/// How many neighbours a row is compared with, to decide whether a full pass is needed.
constexpr size_t kNeighbourRows = 64;
constexpr std::array kDecimalMarks{'.', ','};

enum class Naming : uint8_t {
  kOther,
  kFirstWord,  ///< The cell starts with such a word, as in "All shops", but also in "Total Recall".
  kWhole,
};

/// Returns how much of `cell` is a word for totals.
Naming naming_of(std::string_view cell) {
  constexpr std::array<std::string_view, 19> kWords{
      "total", "totals", "grand total", "subtotal", "sum",    "all",    "overall", "average",
      "avg",   "mean",   "summe",       "gesamt",   "totaal", "totale", "totalt",  "gesamtergebnis",
      "Итого", "合計",   "合计"};
  if (cell.empty() || cell.size() > 48 || is_digit(cell[0])) return Naming::kOther;
  const std::string folded = lower(cell);
  const std::string_view bare = trim(std::string_view(folded).substr(0, folded.find_first_of(":(")));
  if (std::ranges::count(kWords, bare) > 0) return Naming::kWhole;
  return std::ranges::count(kWords, bare.substr(0, bare.find(' '))) > 0 ? Naming::kFirstWord : Naming::kOther;
}

/// Whether a row may be a remark below the table, such as "Source: census".
bool is_note(const RowCells& cells, const Dialect& dialect) {
  return dialect.fields_per_record > 2 && cells[0].find(": ") != std::string::npos &&
         std::all_of(cells.begin() + 1, cells.end(), [](const std::string& cell) { return cell.empty(); });
}

/// Returns the place value of a number's last decimal, or 0 for a whole number.
double last_digit_unit(std::string_view cell, char decimal) {
  const size_t mark = cell.rfind(decimal);
  if (mark == std::string_view::npos) return 0;
  return std::pow(10.0, -static_cast<double>(std::ranges::count_if(cell.substr(mark), is_digit)));
}

/// Sums over one column's numbers, as read with one of the decimal marks.
struct NumberSums {
  double count = 0;
  double nonzero = 0;
  double sum = 0;
  double magnitudes = 0;
  double largest = 0;  ///< The largest absolute value.
  double finest_unit = 0;

  void add(double value, double unit) {
    ++count;
    nonzero += value != 0 ? 1 : 0;
    sum += value;
    magnitudes += std::abs(value);
    largest = std::max(largest, std::abs(value));
    if (unit > 0 && (finest_unit == 0 || unit < finest_unit)) finest_unit = unit;
  }
};

/// How a row's numbers relate to the other rows. The counts are of cells.
struct Comparison {
  size_t sums = 0;
  size_t conclusive_sums = 0;  ///< Sums of many numbers, which no single one comes near.
  size_t means = 0;
  size_t others = 0;
  size_t far_larger = 0;  ///< Numbers that are over twice any other in their column.
  /// The largest ratio of a number to its column's sum, among columns whose numbers all have one sign.
  double max_sum_ratio = 0;
  /// The best match for a totals word, among cells that their column does not otherwise have.
  Naming naming = Naming::kOther;

  [[nodiscard]] size_t numbers() const { return sums + means + others; }
};

class ColumnSums {
 public:
  explicit ColumnSums(size_t columns) : columns_(columns) {}

  void add(const RowCells& cells) {
    if (cells.size() != columns_.size()) return;
    ++rows_;
    for (size_t c = 0; c < cells.size(); ++c) {
      for (size_t m = 0; m < kDecimalMarks.size(); ++m) {
        const std::optional<double> value = parse_number(cells[c], kDecimalMarks.at(m), true);
        if (value && std::isfinite(*value))
          columns_[c].numbers.at(m).add(*value, last_digit_unit(cells[c], kDecimalMarks.at(m)));
      }
      if (columns_[c].words.size() < kNeighbourRows && naming_of(cells[c]) != Naming::kOther)
        columns_[c].words.insert(cells[c]);
    }
  }

  [[nodiscard]] Comparison compare(const RowCells& cells) const {
    Comparison result;
    for (size_t c = 0; c < std::min(cells.size(), columns_.size()); ++c) {
      if (!columns_[c].words.contains(cells[c])) result.naming = std::max(result.naming, naming_of(cells[c]));
      // The column's decimal mark is the one with which more of its cells parse.
      const size_t m = columns_[c].numbers[1].count > columns_[c].numbers[0].count ? 1 : 0;
      const NumberSums& column = columns_[c].numbers.at(m);
      const std::optional<double> value = parse_number(cells[c], kDecimalMarks.at(m), true);
      if (value && std::isfinite(*value + column.magnitudes) && column.nonzero > 0)
        compare_number(*value, last_digit_unit(cells[c], kDecimalMarks.at(m)), column, result);
    }
    return result;
  }

  [[nodiscard]] bool are_totals(const Comparison& row) const {
    if (row.naming == Naming::kWhole) return rows_ >= 2 && (row.sums > 0 || (row.means > 0 && row.others == 0));
    if (row.naming == Naming::kFirstWord && rows_ >= 2 && row.sums > row.others) return true;
    return row.conclusive_sums >= (rows_ >= 20 ? 1 : 2);
  }

 private:
  struct ColumnOfRows {
    std::array<NumberSums, kDecimalMarks.size()> numbers;
    std::set<std::string> words;  ///< The words for totals that occur in the column.
  };

  static void compare_number(double value, double unit, const NumberSums& column, Comparison& result) {
    // The cells may have been rounded for display after they were added.
    if (unit == 0 && column.finest_unit > 0) unit = 1;
    const double sum_error = unit / 2 + column.finest_unit * std::sqrt(column.count) + 1e-12 * column.magnitudes;
    const double mean_error = std::max(unit, 1e-9) + column.finest_unit;
    // The factor is above 2, since each term of a doubling series is about the sum of those before it.
    const bool is_far_larger = std::abs(value) > 2.1 * column.largest;
    result.far_larger += is_far_larger ? 1 : 0;
    const bool has_one_sign = std::abs(column.sum) >= column.magnitudes;
    if (has_one_sign && column.nonzero >= 3)
      result.max_sum_ratio = std::max(result.max_sum_ratio, (std::abs(value) + sum_error) / column.magnitudes);
    if (std::abs(value - column.sum) <= sum_error) {
      ++result.sums;
      result.conclusive_sums += is_far_larger && column.nonzero >= 5 ? 1 : 0;
    } else if (std::abs(value - column.sum / column.count) <= mean_error) {
      ++result.means;
    } else {
      ++result.others;
    }
  }

  std::vector<ColumnOfRows> columns_;
  size_t rows_ = 0;
};

/// Estimates a file's rows from the line lengths in `text`. The estimate is too low for a compressed file.
double rows_in(uint64_t file_bytes, std::string_view text, const Dialect& dialect) {
  return static_cast<double>(file_bytes) * static_cast<double>(std::ranges::count(text, dialect.newline)) /
         static_cast<double>(text.size() + 1);
}

std::vector<RowCells> split_rows(std::span<const std::string_view> records, const Dialect& dialect) {
  std::vector<RowCells> rows(records.size());
  for (size_t r = 0; r < records.size(); ++r) split_record(records[r], dialect, rows[r]);
  std::erase_if(rows, all_empty);
  return rows;
}

/// Whether one of the first `candidates` rows stands out from those after them, in a file of about `file_rows`.
bool any_stands_out(std::span<const RowCells> rows, size_t candidates, const Dialect& dialect, double file_rows) {
  // In many files with long-tailed data, some number is as large as its neighbours' sum, and reading all those files
  // twice would be slow. A true total is far larger, even if the neighbours are many times the average.
  constexpr double kMaxNeighbourExcess = 50;
  const double min_sum_ratio = std::max(1.0, file_rows / kNeighbourRows / kMaxNeighbourExcess);
  ColumnSums sums(dialect.fields_per_record);
  for (size_t r = rows.size(); r-- > 0;) {
    if (r < candidates) {
      const Comparison row = sums.compare(rows[r]);
      const bool has_large_number =
          row.max_sum_ratio >= min_sum_ratio || (row.conclusive_sums > 0 && min_sum_ratio == 1);
      if (row.naming != Naming::kOther || has_large_number) return true;
    }
    sums.add(rows[r]);
  }
  return false;
}

}  // namespace

bool may_end_in_totals(std::string_view tail, const Dialect& dialect, uint64_t file_bytes) {
  const double file_rows = rows_in(file_bytes, tail, dialect);
  // The tail may start within quotes, so it is cut at every line end.
  std::vector<std::string_view> lines;
  while (!tail.empty() && lines.size() < kNeighbourRows) {
    const size_t start = tail.rfind(dialect.newline) + 1;
    std::string_view line = tail.substr(start);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.find_first_not_of(std::string{dialect.separator, ' '}) != std::string_view::npos && line != dialect.header)
      lines.push_back(line);
    tail = tail.substr(0, std::max<size_t>(start, 1) - 1);
  }
  const std::vector<RowCells> rows = split_rows(lines, dialect);
  const auto notes = std::ranges::count_if(rows, [&](const RowCells& cells) { return is_note(cells, dialect); });
  const bool ends_in_note = notes > 0 && std::cmp_less_equal(notes, kMaxClosingRows) && is_note(rows[0], dialect);
  return ends_in_note || any_stands_out(rows, kMaxClosingRows, dialect, file_rows);
}

bool may_start_with_totals(std::string_view head, const Dialect& dialect, uint64_t file_bytes) {
  std::vector<std::string_view> records;
  for_each_record({head}, dialect, [&](std::string_view record, uint64_t) {
    if (records.size() < kNeighbourRows) records.push_back(record);
  });
  return any_stands_out(split_rows(records, dialect), 1, dialect, rows_in(file_bytes, head, dialect));
}

Totals find_totals(const SourceFile& file, const Dialect& dialect, TextPosition start) {
  struct PlacedRow {
    TextPosition position;
    uint64_t line = 0;
    RowCells cells;
  };
  file.memory().hold(ReadMemory::Use::kBatch, uint64_t{dialect.fields_per_record} * 512);
  RecordCutter cutter(file, dialect, start);
  ColumnSums all_but_first(dialect.fields_per_record);
  std::optional<RowCells> first;
  std::deque<PlacedRow> last;
  bool has_notes_above = false;
  for (TextPosition position = start;; position = cutter.position()) {
    const TextChunk chunk = cutter.next(1);
    if (chunk.records == 0) break;
    RowCells cells;
    for_each_record(chunk, dialect, [&](std::string_view record, uint64_t) { split_record(record, dialect, cells); });
    if (all_empty(cells)) continue;
    if (!first) {
      first = std::move(cells);
      continue;
    }
    last.push_back({position, chunk.first_line, std::move(cells)});
    if (last.size() > kMaxClosingRows) {
      all_but_first.add(last.front().cells);
      has_notes_above |= is_note(last.front().cells, dialect);
      last.pop_front();
    }
    file.check_cancelled();
  }
  Totals totals;
  if (!first) return totals;
  const bool notes_are_data = has_notes_above || is_note(*first, dialect);
  while (!notes_are_data && !last.empty() && is_note(last.back().cells, dialect)) {
    totals.last_rows = last.back().position;
    last.pop_back();
  }
  ColumnSums above = all_but_first;
  above.add(*first);
  for (auto row = last.begin(); row != last.end(); ++row) {
    const auto is_no_data = [&](const PlacedRow& later) {
      const Comparison found = above.compare(later.cells);
      return found.naming != Naming::kOther || found.others == 0;
    };
    const Comparison found = above.compare(row->cells);
    if (above.are_totals(found) && std::all_of(row + 1, last.end(), is_no_data)) {
      totals.last_rows = row->position;
      break;
    }
    if (found.naming == Naming::kWhole && row + 1 == last.end()) totals.named_line = row->line;
    if (totals.named_line && found.far_larger * 2 > found.numbers()) {
      throw Error(
          ErrorKind::kData, "totals_row",
          formatted("{}, line {}: the row looks like one of totals, but does not hold the sums of those above it",
                    file.source().name, row->line),
          "Remove it, with any rows of subtotals. If it is data, pass [--totals-row keep]."_msg);
    }
    above.add(row->cells);
    all_but_first.add(row->cells);
  }
  totals.is_first_row = all_but_first.are_totals(all_but_first.compare(*first));
  return totals;
}

}  // namespace headrace
