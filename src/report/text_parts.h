// The lines that the summaries of several commands share.
#pragma once

#include "report/report.h"

namespace headrace {

[[nodiscard]] std::string line(std::string_view label, const std::string& text);
[[nodiscard]] std::string describe(const ModelReport& model);
[[nodiscard]] std::string lines_of(const CacheReport& cache);
[[nodiscard]] std::string lines_of(const std::optional<QueryReport>& query);
[[nodiscard]] std::string lines_of(const std::optional<Projection>& projection);
[[nodiscard]] std::string lines_of(const Diagnosis& diagnosis);
[[nodiscard]] std::string lines_of(const RunReport& run);
/// Returns a suffix such as ", 3 skipped", or "" if no row was skipped.
[[nodiscard]] std::string skipped(uint64_t rows);

}  // namespace headrace
