// A CSV's first records, from which its dialect and its header are detected.
#pragma once

#include <cmath>
#include <optional>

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

/// Returns the most frequent number of cells in a record. A tie goes to the earliest width above one, which is the
/// header's.
[[nodiscard]] size_t usual_width(const std::vector<HeadRecord>& records);

/// The value of a cell that is a number or a date.
struct TypedCell {
  double value = 0;
  bool is_date = false;

  [[nodiscard]] static std::optional<TypedCell> of(const std::string& cell);
  [[nodiscard]] bool is_whole() const { return !is_date && value == std::floor(value); }
  [[nodiscard]] bool is_year() const { return is_whole() && value >= 1800 && value <= 2100; }
};

[[nodiscard]] inline bool is_typed(const std::string& cell) { return TypedCell::of(cell).has_value(); }

}  // namespace headrace
