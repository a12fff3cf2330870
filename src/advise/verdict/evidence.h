// Turns what a job measured into the figures that its verdict follows from.
#pragma once

#include "headrace/results.h"

namespace headrace {

/// Wall seconds, by the kind of work. Waits for a disk or the network are taken out of the other kinds.
[[nodiscard]] WorkKinds kinds_of_work(const std::map<std::string, StageReport>& stages);

/// Adds what follows from the rest of `run` to its profile's evidence.
void complete_evidence(RunReport& run, unsigned threads);

}  // namespace headrace
