// Grows a model's category tables before it is updated with new rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Makes room in a model for the categories of new training rows, without changing a prediction.
/// A vocabulary takes in the new values, which start with the weights of the unknown value. A crowded hashed table
/// doubles, as long as all hashed tables together have at most `max_hashed_slots` slots.
///
/// Returns the columns whose new values did not all fit. No new value fits if the model has crosses or cannot grow.
std::vector<std::string> grow_tables(Context& context, const Dataset& dataset, uint64_t max_hashed_slots, Model& model);

}  // namespace headrace
