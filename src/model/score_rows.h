#pragma once

#include "exec/dataset.h"
#include "model/model.h"

namespace headrace {

/// Scores a model on a dataset's test rows.
[[nodiscard]] Scores score_test_rows(Context& context, Dataset& dataset, const Model& model);

}  // namespace headrace
