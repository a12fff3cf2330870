#include "io/text/csv_head.h"

#include <map>

#include "values/parse_time.h"
#include "values/parse_values.h"

namespace headrace {

std::vector<HeadRecord> first_records(const TextChunk& head, const Dialect& dialect) {
  constexpr size_t kMaxRecords = 200;
  constexpr size_t kMaxCells = 100'000;
  std::vector<HeadRecord> records;
  size_t cells = 0;
  for_each_record(head, dialect, [&](std::string_view text, uint64_t) {
    if (records.size() == kMaxRecords || (cells > kMaxCells && records.size() > 3)) return;
    HeadRecord& record = records.emplace_back();
    record.text = text;
    record.fault = split_record(text, dialect, record.cells);
    cells += record.cells.size();
  });
  return records;
}

size_t usual_width(const std::vector<HeadRecord>& records) {
  std::map<size_t, size_t> counts;
  for (const HeadRecord& record : records) counts[record.cells.size()] += record.text.starts_with('#') ? 0 : 1;
  size_t best = 1;
  for (const HeadRecord& record : records) {
    const size_t width = record.cells.size();
    if (counts[width] > counts[best] || (best == 1 && counts[width] == counts[best])) best = width;
  }
  return best;
}

std::optional<TypedCell> TypedCell::of(const std::string& cell) {
  if (std::ranges::none_of(cell, is_digit)) return std::nullopt;
  for (const char decimal : {'.', ','}) {
    if (const std::optional<double> number = parse_number(cell, decimal, true)) return TypedCell{*number};
  }
  for (const DateOrders order : {kDayFirst, kMonthFirst}) {
    if (const std::optional<double> time = parse_time(cell, order)) return TypedCell{*time, true};
  }
  return std::nullopt;
}

}  // namespace headrace
