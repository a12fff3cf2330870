// Numbers that stand in for a missing value, such as -999, 1e18 or the date 9999-12-31.
#pragma once

#include "data/schema.h"
#include "prep/sample_values.h"

namespace headrace {

/// Whether people commonly write this number for "missing": it is all nines, or the end of a type's range.
[[nodiscard]] bool is_usual_stand_in(double value);

/// A value of a column of numbers or times, for people to read.
[[nodiscard]] std::string spell_number(ColumnType type, double value);

/// The repeated values that lie far outside all the others, in rising order. `counts` are sorted. If `has_gap`, they
/// are only the lowest and the highest few of many values.
[[nodiscard]] std::vector<ValueCount> find_stand_ins(std::span<const ValueCount> counts, bool has_gap = false);

/// Takes the stand-ins out of `counts`, and returns their values.
std::vector<double> remove_stand_ins(std::vector<ValueCount>& counts);

}  // namespace headrace
