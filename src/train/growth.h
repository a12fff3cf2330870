#pragma once

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Makes room in a model for the categories of new training rows, without changing a prediction.
/// A vocabulary takes in the new values, which start as the unknown value stands. A crowded hashed table doubles, while
/// all of them together have at most `most_hashed_slots`.
///
/// Returns the columns whose new values found no room, as none do beside crosses or in a model that cannot grow.
std::vector<std::string> grow_tables(Context& context, const Dataset& dataset, uint64_t most_hashed_slots,
                                     Model& model);

}  // namespace headrace
