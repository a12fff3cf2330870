// The JSON of comparisons and of drift.
#include "report/checks_text.h"
#include "report/json_parts.h"

namespace headrace {
namespace {

void add_difference(Json& json, const Scores& old_scores, const Scores& new_scores, const Difference& difference) {
  json["old"] = json_of(old_scores.metrics);
  json["new"] = json_of(new_scores.metrics);
  json["difference"] = {{"value", difference.value()}, {"low", difference.low}, {"high", difference.high}};
  json["verdict"] = verdict_name(difference.verdict);
}

Json drift_json(const ColumnDrift& column) {
  Json json{{"name", column.name},
            {"distance", column.distance},
            {"drifted", column.drifted},
            {"follows_time", column.follows_time}};
  if (!column.reason.empty()) json["reason"] = column.reason;
  return json;
}

}  // namespace

void add_comparison(Json& json, const Comparison& comparison) {
  add_difference(json, comparison.old_scores, comparison.new_scores, comparison.difference);
  json["difference"]["metric"] = comparison.measure;
  json["difference"]["paired"] = comparison.is_paired;
  for (const GroupComparison& group : comparison.groups) {
    Json& item = json["groups"].emplace_back(
        Json{{"value", group.value ? Json(*group.value) : Json()}, {"rows", group.new_scores.rows}});
    add_difference(item, group.old_scores, group.new_scores, group.difference);
  }
}

void add_drift(Json& json, const Drift& drift) {
  json["drifted"] = drift.drifted();
  json["columns"] = Json::array();
  for (const ColumnDrift& column : drift.columns) json["columns"].push_back(drift_json(column));
  if (drift.predictions) json["predictions"] = drift_json(*drift.predictions);
}

std::string to_json(const CompareResult& result) {
  Json json = start(result.target);
  json["models"] = {{"old", json_of(result.old_model)}, {"new", json_of(result.new_model)}};
  json["rows"] = {{"test", result.comparison.new_scores.rows}, {"skipped", result.skipped_rows}};
  if (!result.by.empty()) json["by"] = result.by;
  add_comparison(json, result.comparison);
  add_query(json, result.query);
  json["cache"] = cache_json(result.cache);
  return finish(json, result.run);
}

std::string to_json(const DriftResult& result) {
  Json json = start(result.target);
  json["model"] = json_of(result.model);
  json["rows"] = {{"read", result.rows}, {"sampled", result.drift.sampled_rows}, {"skipped", result.skipped_rows}};
  add_drift(json, result.drift);
  add_query(json, result.query);
  return finish(json, result.run);
}

}  // namespace headrace
