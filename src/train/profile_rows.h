// Makes the profile of a model's training rows, from their sample.
#pragma once

#include <vector>

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Returns the column that says when each row happened, if the table has one.
[[nodiscard]] std::optional<size_t> event_time_of(const Dataset& dataset, const ModelSpec& model);

/// Sets the model's profile or, after an update, mixes the new rows into it. `test_predictions` are the
/// `profiled_prediction` of some test rows.
void profile_rows(Context& context, const Dataset& dataset, const std::vector<double>& test_predictions, Model& model);

}  // namespace headrace
