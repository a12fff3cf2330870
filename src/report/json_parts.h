// What the JSON of several commands shares.
#pragma once

#include <nlohmann/json.hpp>

#include "report/report.h"

namespace headrace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that nothing from the data can act on a terminal.
[[nodiscard]] std::string dump(const Json& json);
void add_diagnosis(Json& json, const Diagnosis& diagnosis);
[[nodiscard]] Json cache_json(const CacheReport& cache);
/// A sum of weights, as an integer where it is one.
[[nodiscard]] Json count_json(double count);
void add_query(Json& json, const std::optional<QueryReport>& query);
/// Adds what every job reports, and gives the text.
[[nodiscard]] std::string finish(Json& json, const RunReport& run);

}  // namespace headrace
