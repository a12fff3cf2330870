// The JSON output of describe, anomalies and graph.
#include "base/text.h"
#include "report/json_parts.h"

namespace headrace {
namespace {

Json counts_json(const AnalysisResult& result) {
  return {{"rows", result.rows}, {"skipped_rows", result.skipped_rows}};
}

std::string finish(Json& json, const AnalysisResult& result) {
  add_query(json, result.query);
  json["cache"] = cache_json(result.cache);
  return finish(json, result.run);
}

Json value_json(const ColumnDescription& column, double value) {
  if (std::isnan(value)) return nullptr;
  if (column.type == "time" && std::abs(value) < 1e12) return format_time(value);
  const bool is_integer = column.type != "float" && value == std::floor(value) && std::abs(value) < 0x1p63;
  return is_integer ? Json(static_cast<int64_t>(value)) : Json(value);
}

Json top_value_json(const ColumnDescription& column, const TopValue& top) {
  if (std::isnan(top.number)) return top.text;
  if (column.type == "bool") return top.number != 0;
  return value_json(column, top.number);
}

Json column_json(const ColumnDescription& column) {
  Json json{{"name", column.name},
            {"type", column.type},
            {"nulls", column.nulls},
            {"distinct", count_json(column.distinct.value)},
            {"min", value_json(column, column.min)},
            {"max", value_json(column, column.max)},
            {"mean", column.type == "time" ? value_json(column, column.mean) : Json(column.mean)},
            {"std", column.deviation},
            {"skew", column.skewness},
            {"kurtosis", column.kurtosis}};
  Json errors = Json::object();
  if (column.distinct.error > 0) errors["distinct"] = count_json(column.distinct.error);
  if (column.rank_error > 0) errors["rank"] = column.rank_error;
  if (column.top_shortfall > 0) errors["top"] = column.top_shortfall;
  for (const auto& [share, value] : column.quantiles)
    json["quantiles"][format_number(share)] = value_json(column, value);
  if (!column.edges.empty()) json["histogram"]["edges"] = column.edges;
  for (const double count : column.counts) json["histogram"]["counts"].push_back(count_json(count));
  json["top"] = Json::array();
  for (const TopValue& top : column.top)
    json["top"].push_back({{"value", top_value_json(column, top)}, {"count", top.count}});
  if (column.explained) {
    json["target"]["explained"] = column.explained->value;
    errors["explained"] = column.explained->error;
  }
  if (!std::isnan(column.target_correlation)) json["target"]["correlation"] = column.target_correlation;
  json["flags"] = column.flags;
  json["errors"] = errors;
  return json;
}

}  // namespace

std::string to_json(const DescribeResult& result) {
  Json json = counts_json(result);
  if (!result.target.empty()) json["target"] = result.target;
  json["columns"] = Json::array();
  for (const ColumnDescription& column : result.columns) json["columns"].push_back(column_json(column));
  json["correlations"] = {{"columns", result.correlated}, {"pearson", result.correlations}};
  json["duplicate_rows"] = count_json(result.duplicate_rows.value);
  json["errors"] = Json::object();
  if (result.duplicate_rows.error > 0) json["errors"]["duplicate_rows"] = result.duplicate_rows.error;
  return finish(json, result);
}

std::string to_json(const AnomalyResult& result) {
  Json json = counts_json(result);
  json.update(Json{{"method", result.method},
                   {"output", result.output},
                   {"columns", result.columns},
                   {"scored_rows", result.scored_rows},
                   {"anomalies", result.anomalies},
                   {"threshold", result.threshold}});
  for (size_t c = 0; c < result.anomalies_by_column.size(); ++c)
    json["anomalies_by_column"][result.columns[c]] = result.anomalies_by_column[c];
  if (result.series > 0) json.update(Json{{"series", result.series}, {"periods", Json::array()}});
  for (const auto& [column, length, series] : result.periods)
    json["periods"].push_back({{"column", column}, {"length", length}, {"series", series}});
  return finish(json, result);
}

std::string to_json(const GraphResult& result) {
  Json json = counts_json(result);
  json.update(
      Json{{"output", result.output}, {"nodes", result.nodes}, {"edges", result.edges}, {"columns", result.columns}});
  for (const auto& [name, value] : result.facts) json[name] = count_json(value);
  return finish(json, result);
}

}  // namespace headrace
