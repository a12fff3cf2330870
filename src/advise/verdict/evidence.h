// Turns what a job measured into the evidence on which its verdict is based.
#pragma once

#include "headrace/results.h"

namespace headrace {

/// Sums the stages' wall seconds by kind of work. Waits for a disk or the network count only as storage.
[[nodiscard]] WorkKinds kinds_of_work(const std::map<std::string, StageReport>& stages);

/// Completes the evidence in the profile of `run`, from the rest of that report.
void complete_evidence(RunReport& run, unsigned threads);

}  // namespace headrace
