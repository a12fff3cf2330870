// The sections that every report has.
#pragma once

#include "headrace/results.h"
#include "report/html/markup.h"

namespace headrace::html {

[[nodiscard]] Html warning_section(const RunReport& run);
/// Returns the section on the run itself: the bottleneck, the stages over time, memory, the cache, joins and workers.
[[nodiscard]] Html run_section(const RunReport& run, const CacheReport& cache, const std::optional<QueryReport>& query);

}  // namespace headrace::html
