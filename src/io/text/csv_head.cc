#include "io/text/csv_head.h"

#include <map>

#include "io/text/parse_time.h"
#include "io/text/parse_values.h"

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

bool is_typed(const std::string& cell) {
  return std::ranges::any_of(cell, is_digit) && (parse_number(cell, '.', true) || parse_number(cell, ',', true) ||
                                                 parse_time(cell, kDayFirst) || parse_time(cell, kMonthFirst));
}

}  // namespace headrace
