// A model's coefficients and effects, as tables for the terminal.
#pragma once

#include "headrace/results.h"

namespace headrace {

[[nodiscard]] std::string coefficient_table(const Coefficients& coefficients);
/// The table has a bar beside each value.
[[nodiscard]] std::string effect_table(const ColumnEffect& effect);

/// Describes a term within its column, such as "per unit" or "= Paris".
[[nodiscard]] std::string term_text(const Coefficient& term);
[[nodiscard]] inline std::string value_text(const ColumnEffect::Point& point) {
  return point.text.empty() ? "(missing)" : point.text;
}

}  // namespace headrace
