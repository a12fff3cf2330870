// Says what a linear model's weights mean in terms of its columns.
#pragma once

#include <span>
#include <vector>
#include "learners/linear/linear_layout.h"
#include "model/model.h"

namespace headrace {

/// Adds each term's share of one output's margin to the contribution of its input, and the bias to the last column. A
/// cross is divided equally between its two inputs. `sources.tables` may name a column of its own for a table.
void add_linear_contributions(const LinearLayout& layout, std::span<const float> weights, const FeatureSources& sources,
                              const Features& rows, size_t output, const Outputs& contributions);

/// Lists a linear model's weights, in the units of its columns and of its margin.
[[nodiscard]] Coefficients linear_coefficients(const ModelSpec& model, const LinearLayout& layout,
                                               std::span<const float> weights);

}  // namespace headrace
