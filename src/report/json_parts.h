// The pieces of JSON output that several commands share.
#pragma once

#include <nlohmann/json.hpp>

#include "report/report.h"

namespace headrace {

using Json = nlohmann::ordered_json;

/// Serialises `json` as ASCII, so that nothing from the data can act on a terminal.
[[nodiscard]] std::string dump(const Json& json);
[[nodiscard]] Json json_of(const Metrics& metrics);
[[nodiscard]] Json json_of(const ModelReport& model);
/// Returns the fields that the JSON of a command about a model starts with.
[[nodiscard]] Json start(const TargetReport& target);
void add_comparison(Json& json, const Comparison& comparison);
void add_drift(Json& json, const Drift& drift);
void add_diagnosis(Json& json, const Diagnosis& diagnosis);
[[nodiscard]] Json cache_json(const CacheReport& cache);
/// Returns a count or a sum of weights, as an integer if it is whole.
[[nodiscard]] Json count_json(double count);
void add_query(Json& json, const std::optional<QueryReport>& query);
/// Adds the fields that every job reports, and returns the serialised JSON.
[[nodiscard]] std::string finish(Json& json, const RunReport& run);

}  // namespace headrace
