// Records what a model's training rows looked like, and warns when later rows look different.
#pragma once

#include "model/model.h"
#include "scan/dataset.h"

namespace headrace {

/// Fills in a trained model's feature profile, row fingerprints, feature importance and vocabulary texts.
///
/// Unless the model reports its own importance, an input's importance is its share of how far the outputs move when
/// that input is permuted among sampled rows. Sparse columns are not sampled, and so are not measured.
void describe_training(Context& context, const Dataset& dataset, Model& model);

/// Warns of the inputs whose distribution in the `scored` rows differs greatly from that in the training rows.
void warn_of_drift(Context& context, const Model& model, const FeatureProfile& scored);

}  // namespace headrace
