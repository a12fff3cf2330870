// Records what people will want to know about a trained model.
#pragma once

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Fills in a trained model's row fingerprints, feature importance, effects and vocabulary texts.
///
/// Unless the model reports its own importance, an input's importance is its share of how far the outputs move when
/// that input is permuted among sampled rows. Sparse columns are not sampled, and so are not measured. After an update,
/// the new rows count by their share of all rows.
void describe_training(Context& context, const Dataset& dataset, Model& model);

}  // namespace headrace
