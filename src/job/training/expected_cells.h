#pragma once

#include "model/model.h"

namespace headrace {

/// Records in a new model what each input's training cells were like, so that later data can be checked against that.
void note_expected_cells(const Schema& schema, const Summary& summary, ModelSpec& model);

}  // namespace headrace
