#pragma once

#include <vector>
#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Measures the partial dependence on each column that has named values, the most important first, as far as a fixed
/// amount of work allows. `sample` holds training rows, and the model's record must have its importance.
[[nodiscard]] std::vector<ColumnEffect> measure_effects(Context& context, const Dataset& dataset, const Model& model,
                                                        const Features& sample);

}  // namespace headrace
