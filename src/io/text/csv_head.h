// A CSV's first records, from which its dialect and its header are detected.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "io/text/csv_record.h"
#include "io/text/record_cutter.h"

namespace headrace {

struct HeadRecord {
  std::string_view text;
  std::vector<std::string> cells;
  QuoteFault fault = QuoteFault::kNone;

  [[nodiscard]] size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
};

[[nodiscard]] std::vector<HeadRecord> first_records(const TextChunk& head, const Dialect& dialect);

/// The commonest number of cells. Of equally common ones, the earliest above one: that is the header's.
[[nodiscard]] size_t usual_width(const std::vector<HeadRecord>& records);

/// Whether a cell is a number or a date.
[[nodiscard]] bool is_typed(const std::string& cell);

}  // namespace headrace
