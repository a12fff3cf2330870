// Detects stand-ins: sentinel numbers that mean a missing value, such as -999, 1e18 or the date 9999-12-31.
#pragma once

#include "data/schema.h"
#include "prep/sample_values.h"

namespace headrace {

/// Returns whether people commonly write this number for "missing": it is all nines, or at the end of a type's range.
[[nodiscard]] bool is_usual_stand_in(double value);

/// Formats a value of a numeric or time column for people to read.
[[nodiscard]] std::string spell_number(ColumnType type, double value);

/// Returns the values that lie far outside all the others, in ascending order. As a rule they must also repeat.
/// `counts` must be sorted by value. `has_gap` says that `counts` holds only the lowest and the highest few of many
/// values.
[[nodiscard]] std::vector<ValueCount> find_stand_ins(std::span<const ValueCount> counts, bool has_gap = false);

/// Takes the stand-ins out of `counts`, and returns their values.
std::vector<double> remove_stand_ins(std::vector<ValueCount>& counts);

}  // namespace headrace
