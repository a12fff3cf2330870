// The text summaries of describe, anomalies and graph.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "report/score_tables.h"
#include "report/text_parts.h"

namespace headrace {
namespace {

constexpr size_t kCorrelationsShown = 5;
constexpr double kMinCorrelationShown = 0.3;

std::string ending(const AnalysisResult& result) {
  return lines_of(result.query) + lines_of(result.cache) + lines_of(result.run);
}

std::string destination(const std::string& output) { return output == "-" ? "standard output" : output; }

std::string marked(bool is_estimate, const std::string& text) { return (is_estimate ? "~" : "") + text; }

std::string brief(double value) {
  if (std::isnan(value)) return "-";
  return std::abs(value) >= 1000 && std::abs(value) < 1e10 ? format_number(std::round(value))
                                                           : formatted("{:.4g}", value);
}

std::string brief(const ColumnDescription& column, double value) {
  return column.type == "time" && std::abs(value) < 1e12 ? format_time(value).substr(0, 10) : brief(value);
}

std::string sparkline(const std::vector<double>& counts) {
  constexpr std::array kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string text;
  for (const double count : counts)
    text += kBars.at(static_cast<size_t>(std::ceil(8 * count / std::ranges::max(counts))));
  return text;
}

/// Cuts `text` to 20 characters, and adds an ellipsis if it was longer.
std::string shortened(std::string_view text) {
  size_t end = 0;
  for (int characters = 0; end < text.size() && characters < 20; ++characters)
    end += std::max<size_t>(utf8_length(text.substr(end)), 1);
  return std::string(text.substr(0, end)) + (end < text.size() ? "…" : "");
}

std::string most_frequent_values(const ColumnDescription& column, uint64_t rows) {
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min<size_t>(column.top.size(), 3); ++i) {
    const double share = 100 * static_cast<double>(column.top[i].count) / static_cast<double>(rows);
    items.push_back(formatted("{} {}%", shortened(column.top[i].text),
                              marked(column.top_shortfall > 0, formatted("{:.{}f}", share, share < 1 ? 2 : 0))));
  }
  return join(items, ", ");
}

/// Returns the table of the numeric columns if `of_numbers` is set, and otherwise that of the other columns.
std::string column_table(const DescribeResult& result, bool of_numbers) {
  TextTable table;
  table.add_column("column", false);
  table.add_column("type", false);
  for (const char* name : {"nulls", "distinct"}) table.add_column(name);
  for (const char* name : {"mean", "std", "min", "median", "max"}) {
    if (of_numbers) table.add_column(name);
  }
  if (!result.target.empty()) table.add_column("explains");
  table.add_column(of_numbers ? "histogram" : "most frequent", false);
  bool is_empty = true;
  for (const ColumnDescription& column : result.columns) {
    if (column.counts.empty() == of_numbers) continue;
    is_empty = false;
    for (const std::string& cell :
         {column.name, column.type, format_count(column.nulls),
          marked(column.distinct.error > 0, format_count(std::llround(column.distinct.value)))})
      table.add(cell);
    if (of_numbers) {
      const double median = std::ranges::find(column.quantiles, 0.5, &std::pair<double, double>::first)->second;
      for (const std::string& cell :
           {brief(column, column.mean),
            column.type == "time" && column.deviation >= 0 ? format_duration(column.deviation)
                                                           : brief(column.deviation),
            brief(column, column.min), marked(column.rank_error > 0, brief(column, median)), brief(column, column.max)})
        table.add(cell);
    }
    if (!result.target.empty()) table.add(column.explained ? formatted("~{:.2f}", column.explained->value) : "-");
    table.add(of_numbers ? sparkline(column.counts) : most_frequent_values(column, result.rows));
  }
  return is_empty ? "" : table.text("  ", false) + "\n";
}

std::string strongest_correlations(const DescribeResult& result) {
  std::vector<std::tuple<double, size_t, size_t>> pairs;
  for (size_t a = 0; a < result.correlated.size(); ++a) {
    for (size_t b = a + 1; b < result.correlated.size(); ++b) {
      if (std::abs(result.correlations[a][b]) >= kMinCorrelationShown)
        pairs.emplace_back(-std::abs(result.correlations[a][b]), a, b);
    }
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [size, a, b] : std::span(pairs).first(std::min(pairs.size(), kCorrelationsShown)))
    text += line(text.empty() ? "related" : "", formatted("{:+.2f}  {} and {}", result.correlations[a][b],
                                                          quote(result.correlated[a]), quote(result.correlated[b])));
  return text;
}

/// Returns a line with the widest error bound of each kind of estimate, or "" if everything is exact.
std::string bounds(const DescribeResult& result) {
  double distinct = 0;
  double rank = 0;
  double share = 0;
  double explained = 0;
  for (const ColumnDescription& column : result.columns) {
    distinct = std::max(distinct, column.distinct.error / std::max(column.distinct.value, 1.0));
    rank = std::max(rank, column.rank_error);
    if (column.counts.empty())
      share = std::max(share, static_cast<double>(column.top_shortfall) / static_cast<double>(result.rows));
    explained = std::max(explained, column.explained.value_or(Estimate()).error);
  }
  std::vector<std::string> items;
  if (distinct > 0) items.push_back(formatted("distinct within {:.1f}%", 100 * distinct));
  if (rank > 0) items.push_back(formatted("medians within {:.2g}% of the rows", 100 * rank));
  if (share > 0) items.push_back(formatted("shares within {:.2g} points", 100 * share));
  if (explained > 0) items.push_back(formatted("explains within {:.2f}", explained));
  return items.empty() ? "" : line("~", "estimated: " + join(items, "; "));
}

}  // namespace

std::string tables_text(const DescribeResult& result) {
  return column_table(result, true) + column_table(result, false);
}

std::string to_text(const DescribeResult& result) {
  return formatted("Described {} and {} in {}{}\n\n", plural(result.rows, "row"),
                   plural(result.columns.size(), "column"), format_duration(result.run.seconds),
                   skipped(result.skipped_rows)) +
         tables_text(result) + bounds(result) + strongest_correlations(result) + ending(result);
}

std::string to_text(const AnomalyResult& result) {
  std::string text = formatted("Flagged {} of {} in {}, and wrote all to {}{}\n", format_count(result.anomalies),
                               plural(result.rows, "row"), format_duration(result.run.seconds),
                               destination(result.output), skipped(result.skipped_rows));
  text += line(
      "method",
      formatted("{} on {}{}", result.method, quote_list(result.columns),
                std::isfinite(result.threshold) ? formatted("; anomalies score from {:.4g}", result.threshold) : ""));
  struct ColumnCount {
    uint64_t count;
    std::string name;
  };
  std::vector<ColumnCount> tripped;
  for (size_t c = 0; c < result.anomalies_by_column.size() && result.columns.size() > 1; ++c)
    tripped.push_back({result.anomalies_by_column[c], result.columns[c]});
  std::ranges::stable_sort(tripped, std::greater(), &ColumnCount::count);
  std::vector<std::string> items;
  for (const auto& [count, name] : tripped) {
    if (count > 0 && items.size() < 6) items.push_back(formatted("{} {}", quote(name), format_count(count)));
  }
  if (!items.empty()) text += line("tripped", join(items, ", "));
  items.clear();
  for (const auto& [column, length, series] : result.periods) {
    items.push_back((result.has_dates ? format_duration(length) : brief(length)) +
                    (result.columns.size() > 1 ? " in " + quote(column) : "") +
                    (result.series > result.columns.size() ? formatted(" ({})", format_count(series)) : ""));
  }
  if (result.series > 0)
    text += line("series",
                 format_count(result.series) + (items.empty() ? "; no period" : "; periods: " + join(items, ", ")));
  return text + ending(result);
}

std::string to_text(const GraphResult& result) {
  std::string text = formatted("Wrote {}, of a graph with {}, to {} in {}{}\n", plural(result.nodes, "node"),
                               plural(result.edges, "edge"), destination(result.output),
                               format_duration(result.run.seconds), skipped(result.skipped_rows)) +
                     line("columns", join(result.columns, ", "));
  std::vector<std::string> items;
  for (auto [name, value] : result.facts) {
    std::ranges::replace(name, '_', ' ');
    items.push_back(name + " " + format_count(static_cast<uint64_t>(value)));
  }
  return text + (items.empty() ? "" : line("found", join(items, "; "))) + ending(result);
}

}  // namespace headrace
