// The reports of describe and anomalies.
#include <algorithm>

#include "base/text.h"
#include "report/html/chart.h"
#include "report/html/run_sections.h"
#include "report/report.h"

namespace headrace {
namespace {

using namespace html;  // NOLINT(google-build-using-namespace)

constexpr size_t kMaxShownColumns = 300;
constexpr size_t kMaxCorrelated = 24;
constexpr size_t kMaxBars = 15;
constexpr size_t kMaxValues = 6;

std::string marked(double error, const std::string& text) { return (error > 0 ? "~" : "") + text; }

Html histogram(const ColumnDescription& column) {
  Points tops;
  for (size_t b = 0; b < column.counts.size(); ++b) {
    const double room = column.edges[b] == column.edges[b + 1] ? 0.5 : 0;
    tops.insert(tops.end(),
                {{column.edges[b] - room, column.counts[b]}, {column.edges[b + 1] + room, column.counts[b]}});
  }
  return Chart({.unit = column.type == "time" ? Axis::Unit::kDate : Axis::Unit::kPlain}, {.min = 0})
      .band(tops, {{tops.front().first, 0}, {tops.back().first, 0}}, kBlue)
      .draw(true);
}

Html column_card(const ColumnDescription& column, uint64_t rows) {
  const auto share = [&](uint64_t count) { return static_cast<double>(count) / static_cast<double>(rows); };
  const auto value = [&](double x) {
    return column.type == "time" && std::abs(x) < 1e12 ? format_time(std::round(x)) : number(x);
  };
  Html title = column.name + tag("span class=soft", " " + column.type);
  for (const std::string& flag : column.flags) title += " " + tag("span class=flag", flag);
  std::vector<Bar> common;
  for (const TopValue& top : std::span(column.top).first(std::min(column.top.size(), kMaxValues))) {
    common.push_back({std::isnan(top.number) ? top.text : value(top.number), share(top.count),
                      marked(static_cast<double>(column.top_shortfall), percent(share(top.count))), kGreen});
  }
  std::string facts = formatted("{} missing · {} distinct", percent(share(column.nulls)),
                                marked(column.distinct.error, number(column.distinct.value)));
  const auto median = std::ranges::find(column.quantiles, 0.5, &std::pair<double, double>::first);
  if (median != column.quantiles.end())
    facts += formatted(" · from {} to {} · median {} · mean {}", value(column.min), value(column.max),
                       marked(column.rank_error, value(median->second)), value(column.mean));
  const bool is_spread = !column.counts.empty() && column.distinct.value > kMaxValues;
  return card(title, (is_spread ? histogram(column) : bars(common)) + tag("p class=note", facts));
}

Html relation_cards(const DescribeResult& result) {
  std::vector<Bar> items;
  for (const ColumnDescription& column : result.columns) {
    if (column.explained)
      items.push_back({column.name, column.explained->value, "~" + percent(column.explained->value)});
  }
  std::ranges::stable_sort(items, std::greater(), &Bar::length);
  items.resize(std::min(items.size(), kMaxBars));
  const size_t count = result.correlated.size() < 2 ? 0 : std::min(result.correlated.size(), kMaxCorrelated);
  std::vector<std::vector<HeatCell>> cells(count);
  for (size_t i = 0; i < count * count; ++i) {
    const double r = result.correlations[i / count][i % count];
    cells[i / count].push_back({std::isnan(r) ? "–" : formatted("{:.2f}", std::round(r * 100) / 100 + 0.0), r});
  }
  const auto correlation_card = count > 3 ? wide_card : card;
  return card("What each column explains of " + result.target, bars(items),
              "Each by itself, on a sample of the rows.") +
         correlation_card(
             "Correlations",
             heat_map({result.correlated.begin(), result.correlated.begin() + static_cast<ptrdiff_t>(count)}, cells),
             count < result.correlated.size() ? formatted("Pearson's, of the first {} columns of numbers.", count)
                                              : "Pearson's.");
}

Html series_card(const SeriesPlot& plot, bool has_dates) {
  Points highs;
  Points lows;
  Points expected;
  Points marks;
  for (const SeriesPlot::Band& band : plot.bands) {
    highs.emplace_back(band.time, band.high);
    lows.emplace_back(band.time, band.low);
    expected.emplace_back(band.time, band.expected);
  }
  for (const SeriesPlot::Mark& mark : plot.marks) marks.emplace_back(mark.time, mark.value);
  return wide_card(plot.column + (plot.series.empty() ? "" : ", where " + plot.series),
                   Chart({.unit = has_dates ? Axis::Unit::kDate : Axis::Unit::kPlain}, {})
                       .band(highs, lows, kCyan, "values")
                       .dashes(expected, kBlue, "expected")
                       .dots(marks, kRed, "anomalies")
                       .draw());
}

Html score_card(const AnomalyResult& result) {
  Points flagged;
  Points others;
  for (const auto& point : result.highest_scores) {
    if (result.anomalies > 0 && point.second >= result.threshold) {
      flagged.push_back(point);
    } else {
      others.push_back(point);
    }
  }
  return wide_card("Scores",
                   Chart({"row"}, {"score", 0})
                       .dots(others, kCyan)
                       .dots(flagged, kRed)
                       .dashes({{1, result.threshold}, {result.rows, result.threshold}}, kGrey, "threshold")
                       .draw(),
                   result.highest_scores.size() < result.rows ? "Each dot is the highest in its stretch of rows." : "");
}

Html worst_card(const AnomalyResult& result) {
  std::vector<std::string> headings{">Row", ">Score", "Tripped by"};
  for (const std::string& name : result.shown_columns) headings.push_back(" " + name);
  std::vector<std::vector<Html>> rows;
  for (const FlaggedRow& row : result.worst_rows) {
    std::vector<Html>& cells =
        rows.emplace_back(std::vector<Html>{format_count(row.row + 1), number(row.score), row.column});
    for (const std::string& cell : row.cells) cells.push_back(tag("span style='white-space:nowrap'", cell));
  }
  return wide_card("The most unusual rows", table(headings, rows));
}

}  // namespace

std::string to_html(const DescribeResult& result) {
  Html cards;
  double nulls = 0;
  for (size_t c = 0; c < result.columns.size(); ++c) {
    if (c < kMaxShownColumns) cards += column_card(result.columns[c], result.rows);
    nulls += static_cast<double>(result.columns[c].nulls);
  }
  return fragment(
      "A description of the table",
      formatted("Made in {}. Figures with ~ are estimates, whose bounds --json gives.",
                format_duration(result.run.seconds)),
      figures({{format_count(result.rows), "rows"},
               {format_count(result.columns.size()), "columns"},
               {percent(nulls / static_cast<double>(result.rows * result.columns.size())), "of the cells are missing"},
               {marked(result.duplicate_rows.error, number(result.duplicate_rows.value)), "duplicate rows"}}) +
          warning_section(result.run) +
          section(result.columns.size() > kMaxShownColumns ? formatted("The first {} columns", kMaxShownColumns)
                                                           : "Columns",
                  cards) +
          section("Relations", relation_cards(result)) + run_section(result.run, result.cache, result.query));
}

std::string to_html(const AnomalyResult& result) {
  Html plots;
  for (const SeriesPlot& plot : result.plots) plots += series_card(plot, result.has_dates);
  std::vector<Bar> tripped;
  for (size_t c = 0; c < result.anomalies_by_column.size() && result.columns.size() > 1; ++c) {
    const uint64_t count = result.anomalies_by_column[c];
    if (count > 0) tripped.push_back({result.columns[c], static_cast<double>(count), format_count(count), kRed});
  }
  std::ranges::stable_sort(tripped, std::greater(), &Bar::length);
  tripped.resize(std::min(tripped.size(), kMaxBars));
  return fragment(
      "Anomalies in " + quote_list(result.columns, 3),
      formatted("Found with the method {} in {}", result.method, format_duration(result.run.seconds)),
      figures({{format_count(result.anomalies), "anomalies"},
               {format_count(result.rows), "rows"},
               {percent(static_cast<double>(result.anomalies) / static_cast<double>(result.rows)), "flagged"},
               {std::isfinite(result.threshold) ? number(result.threshold) : "–", "threshold"}}) +
          warning_section(result.run) +
          section(result.series > result.plots.size()
                      ? formatted("The most unusual of {} series", format_count(result.series))
                      : "Series",
                  plots) +
          section("Rows", score_card(result) + worst_card(result) + card("Anomalies by column", bars(tripped))) +
          run_section(result.run, result.cache, result.query));
}

}  // namespace headrace
