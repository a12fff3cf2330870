// The rules that say what `auto` tries.
#pragma once

#include "train/ensemble.h"

namespace headrace {

/// Returns the learners that suit the table, the constraints and the effort. An update gets the model's own members.
[[nodiscard]] EnsemblePlan choose_candidates(const TrainSpec& spec, const ModelSpec& model_spec, const SplitRule& rule);

}  // namespace headrace
