// Plots of what a model has learned.
#pragma once

#include <span>

#include "headrace/results.h"
#include "report/html/markup.h"

namespace headrace::html {

[[nodiscard]] Html effect_section(std::span<const ColumnEffect> effects);
/// Shows the first few effects, which are those of the most important columns.
[[nodiscard]] Html top_effect_section(std::span<const ColumnEffect> effects);
[[nodiscard]] Html coefficient_section(const Coefficients& coefficients);

}  // namespace headrace::html
