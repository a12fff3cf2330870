// Renders each command's result as JSON for scripts, or as a text summary or an HTML page for people.
#pragma once

#include <string>

#include "headrace/analysis.h"
#include "headrace/api.h"
#include "headrace/planning.h"

namespace headrace {

[[nodiscard]] std::string to_json(const TrainResult& result);
[[nodiscard]] std::string to_json(const EvaluateResult& result);
[[nodiscard]] std::string to_json(const CompareResult& result);
[[nodiscard]] std::string to_json(const DriftResult& result);
[[nodiscard]] std::string to_json(const PredictResult& result);
[[nodiscard]] std::string to_json(const InspectResult& result);
[[nodiscard]] std::string to_json(const ExportResult& result);
[[nodiscard]] std::string to_json(const PrepareResult& result);
[[nodiscard]] std::string to_json(const SqlResult& result);
[[nodiscard]] std::string to_json(const BenchResult& result);
[[nodiscard]] std::string to_json(const CacheResult& result);
[[nodiscard]] std::string to_json(const DescribeResult& result);
[[nodiscard]] std::string to_json(const AnomalyResult& result);
[[nodiscard]] std::string to_json(const GraphResult& result);
[[nodiscard]] std::string to_json(const PlanResult& result);
[[nodiscard]] std::string to_json(const DoctorResult& result);
[[nodiscard]] std::string to_json(const Error& error);

[[nodiscard]] std::string to_text(const TrainResult& result);
[[nodiscard]] std::string to_text(const EvaluateResult& result);
[[nodiscard]] std::string to_text(const CompareResult& result);
[[nodiscard]] std::string to_text(const DriftResult& result);
[[nodiscard]] std::string to_text(const PredictResult& result);
[[nodiscard]] std::string to_text(const InspectResult& result);
[[nodiscard]] std::string to_text(const ExportResult& result);
[[nodiscard]] std::string to_text(const PrepareResult& result);
[[nodiscard]] std::string to_text(const SqlResult& result);
[[nodiscard]] std::string to_text(const BenchResult& result);
[[nodiscard]] std::string to_text(const DescribeResult& result);
[[nodiscard]] std::string to_text(const AnomalyResult& result);
[[nodiscard]] std::string to_text(const GraphResult& result);
[[nodiscard]] std::string to_text(const PlanResult& result);
[[nodiscard]] std::string to_text(const DoctorResult& result);
/// These two functions return only a result's tables, without the summary around them.
[[nodiscard]] std::string tables_text(const DescribeResult& result);
[[nodiscard]] std::string rows_text(const SqlResult& result);
[[nodiscard]] std::string to_text(const CacheResult& result);
/// Returns one line of progress, with a bar of `bar_width` cells unless that is 0.
[[nodiscard]] HEADRACE_API std::string to_text(const Progress& progress, size_t bar_width);

/// Each of these returns an HTML fragment that a notebook can embed. `to_page` turns a fragment into a whole page.
[[nodiscard]] std::string to_html(const TrainResult& result);
[[nodiscard]] std::string to_html(const EvaluateResult& result);
[[nodiscard]] std::string to_html(const DriftResult& result);
[[nodiscard]] std::string to_html(const InspectResult& result);
[[nodiscard]] std::string to_html(const DescribeResult& result);
[[nodiscard]] std::string to_html(const AnomalyResult& result);
[[nodiscard]] std::string to_page(const std::string& fragment);

[[nodiscard]] const char* task_name(Task task);
/// Whether values of an SQL type are written as numerals.
[[nodiscard]] bool is_numeric_type(const std::string& type);

/// The number, size and build time of a group of cache entries.
struct EntryTotals {
  uint64_t entries = 0;
  uint64_t bytes = 0;
  double build_seconds = 0;
};

/// Returns the totals for each kind of entry, and the grand total under the key "".
[[nodiscard]] std::map<std::string, EntryTotals> totals_by_kind(const std::vector<CacheEntry>& entries);

}  // namespace headrace
