#pragma once

#include "model/model.h"

namespace headrace {

/// Adds to the rules of a new model's inputs what their training cells were like.
void note_expected_cells(const Schema& schema, const Summary& summary, ModelSpec& model);

}  // namespace headrace
