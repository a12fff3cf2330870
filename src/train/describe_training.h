#pragma once

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Fills in what a trained model's record says of its training rows and its features, and the vocabularies' texts.
///
/// Unless the model knows better, an input's importance is its share of how far the outputs move when it is swapped
/// among sampled rows. The sample holds no sparse column.
void describe_training(Context& context, const Dataset& dataset, Model& model);

/// Warns of the inputs that are spread very differently in `scored` rows than in the training rows.
void warn_of_drift(Context& context, const Model& model, const FeatureProfile& scored);

}  // namespace headrace
