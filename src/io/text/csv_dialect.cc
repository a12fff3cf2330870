#include "io/text/csv_dialect.h"

#include <map>
#include <set>

#include "io/text/csv_record.h"

namespace headrace {
namespace {

constexpr size_t kMostRecords = 200;
constexpr size_t kMostCells = 100'000;
constexpr size_t kMostTitles = 40;

struct Record {
  std::string_view text;
  std::vector<std::string> cells;
  QuoteFault fault = QuoteFault::kNone;

  [[nodiscard]] size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
};

std::vector<Record> first_records(const TextChunk& head, const Dialect& dialect) {
  std::vector<Record> records;
  size_t cells = 0;
  for_each_record(head, dialect, [&](std::string_view text, uint64_t) {
    if (records.size() == kMostRecords || (cells > kMostCells && records.size() > 3)) return;
    Record& record = records.emplace_back();
    record.text = text;
    record.fault = split_record(text, dialect, record.cells);
    cells += record.cells.size();
  });
  return records;
}

/// The commonest number of cells. Of equally common ones, the earliest above one: that is the header's.
size_t usual_width(const std::vector<Record>& records) {
  std::map<size_t, size_t> counts;
  for (const Record& record : records) counts[record.cells.size()] += record.text.starts_with('#') ? 0 : 1;
  size_t best = 1;
  for (const Record& record : records) {
    const size_t width = record.cells.size();
    if (counts[width] > counts[best] || (best == 1 && counts[width] == counts[best])) best = width;
  }
  return best;
}

bool is_typed(const std::string& cell) {
  return std::ranges::any_of(cell, is_digit) && (parse_number(cell, '.', true) || parse_number(cell, ',', true) ||
                                                 parse_time(cell, kDayFirst) || parse_time(cell, kMonthFirst));
}

/// How well a dialect fits, for comparison: the share of lines in regular records, then the share of clean cells.
std::tuple<bool, double, double> fit_of(const std::vector<Record>& records, const Dialect& dialect) {
  const size_t width = usual_width(records);
  double regular = 0;
  double typed = 0;
  double cells = 0;
  for (const Record& record : records) {
    // A row that breaks the quoting counts for half, so that one alone does not turn quoting off.
    if (record.cells.size() == width && record.fault != QuoteFault::kRunaway)
      regular += record.fault == QuoteFault::kNone ? 1 : 0.5;
    for (const std::string& cell : std::span(record.cells).first(std::min<size_t>(record.cells.size(), 40))) {
      const bool wrapped = cell.size() > 1 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\'');
      typed += wrapped ? -1 : is_typed(cell) ? 1 : 0;
      ++cells;
    }
  }
  const double share = regular / static_cast<double>(std::max<size_t>(records.size(), 1));
  // Spaces occur in any text, so they separate only what is plainly a table of numbers.
  const bool plausible = width > 1 && (dialect.separator != ' ' || (share > 0.95 && typed * 3 > cells));
  return {plausible, share, typed / std::max(cells, 1.0)};
}

bool is_title(const Record& record, size_t width) {
  if (record.filled() == 0 || (record.text.starts_with('#') && record.cells.size() != width)) return true;
  const bool sparse = record.filled() == 1 || record.filled() * 2 <= width;
  return width > 1 && sparse && (record.cells.size() != width || !record.cells[0].empty());
}

/// Whether the first of `records` names the columns.
bool is_header(std::span<const Record> records, const NullWords& nulls) {
  const std::vector<std::string>& first = records[0].cells;
  const auto numbered = [&](size_t c) { return first[c] == std::to_string(c); };
  size_t counting = 0;
  while (counting < first.size() && numbered(counting)) ++counting;
  if (std::ranges::none_of(first, is_typed) || (counting == first.size() && counting > 2)) return true;
  for (size_t c = 0; c < first.size(); ++c) {
    if (is_typed(first[c]) || nulls.has_among_numbers(first[c])) continue;
    size_t typed = 0;
    size_t words = 0;
    for (const Record& record : records.subspan(1)) {
      if (c >= record.cells.size() || nulls.has_among_numbers(record.cells[c])) continue;
      ++(is_typed(record.cells[c]) ? typed : words);
    }
    if (typed > 10 * words) return true;
  }
  return false;
}

}  // namespace

void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect) {
  const std::string separators = options.separator ? std::string(1, *options.separator) : ",\t;| ";
  std::vector<std::pair<char, bool>> quotings{{options.quote.value_or('"'), false}};
  const auto occurs = [&](std::string_view text) { return head.text.find(text) != std::string_view::npos; };
  if (quotings[0].first == '"' && occurs("\\\"")) quotings.emplace_back('"', true);
  if (!options.quote && occurs("'")) quotings.emplace_back('\'', false);

  Dialect candidate = dialect;
  std::optional<std::tuple<bool, double, double>> best;
  for (const char separator : separators) {
    if (best && !occurs({&separator, 1})) continue;
    std::vector tried = quotings;
    // Files with tabs are often written with no quoting at all.
    if (!options.quote && separator == '\t' && occurs("\"")) tried.emplace_back('\0', false);
    for (const auto& [quote, escapes] : tried) {
      candidate.separator = separator;
      candidate.quote = quote;
      candidate.backslash_escapes = escapes;
      const auto fit = fit_of(first_records(head, candidate), candidate);
      if (best && (fit <= *best || !std::get<0>(fit))) continue;
      best = fit;
      dialect = candidate;
    }
  }
}

CsvShape detect_header(const TextChunk& head, const ReadOptions& options, Dialect& dialect) {
  const std::vector<Record> records = first_records(head, dialect);
  CsvShape shape;
  if (records.empty()) return shape;
  const NullWords nulls(options);
  const size_t width = usual_width(records);
  size_t first = 0;
  while (!options.skip_rows && first < std::min(kMostTitles, records.size() - 1) && is_title(records[first], width))
    ++first;
  // A row as wide as the rest is a title only if a header follows it. Otherwise it is a header or data with gaps.
  const auto padded =
      std::ranges::find_if(records, [&](const Record& r) { return r.cells.size() == width && r.filled() > 0; });
  if (padded < records.begin() + static_cast<ptrdiff_t>(first) &&
      (std::ranges::any_of(records[first].cells, is_typed) || options.header == false)) {
    first = padded - records.begin();
  }
  const std::span rest = std::span(records).subspan(first);
  shape.titles = std::ranges::count_if(std::span(records).first(first), [](const Record& r) { return r.filled() > 0; });
  shape.has_header = options.header.value_or(is_header(rest, nulls));
  shape.records_before_data = first + (shape.has_header ? 1 : 0);
  shape.names.resize(width);
  if (shape.has_header) {
    dialect.header = rest[0].text;
    shape.names = rest[0].cells;
    if (shape.names[0].starts_with("# ")) shape.names[0].erase(0, 2);  // As NumPy writes it.
    const std::span body = rest.subspan(1);
    const auto all_rows = [&](auto test) { return !body.empty() && std::ranges::all_of(body, test); };
    if (all_rows([&](const Record& r) { return r.cells.size() == shape.names.size() + 1; })) {
      // Either every row ends in a separator, or starts with a row name, as R writes them.
      const bool trailing = all_rows([](const Record& r) { return r.cells.back().empty(); });
      std::set<std::string> starts;
      const bool named =
          dialect.separator != ',' && all_rows([&](const Record& r) { return starts.insert(r.cells[0]).second; });
      if (trailing || named) shape.names.emplace(trailing ? shape.names.end() : shape.names.begin());
    } else if (shape.names.back().empty() &&
               all_rows([&](const Record& r) { return r.cells.size() + 1 == shape.names.size(); })) {
      shape.names.pop_back();
    }
  }
  dialect.fields_per_record = static_cast<uint32_t>(shape.names.size());
  return shape;
}

}  // namespace headrace
