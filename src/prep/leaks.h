#pragma once

#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Warns of each input that gives the target away by itself, judging by the sample of training rows.
void warn_of_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                   const Transforms& transforms);

}  // namespace headrace
