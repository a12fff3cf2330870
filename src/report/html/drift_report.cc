// The report of drift.
#include <algorithm>

#include "base/text.h"
#include "report/html/chart.h"
#include "report/html/run_sections.h"
#include "report/report.h"

namespace headrace {
namespace {

using namespace html;  // NOLINT(google-build-using-namespace)

constexpr size_t kMaxCards = 24;
constexpr size_t kMaxListedColumns = 200;

Html drift_card(const ColumnDrift& column) {
  std::vector<Bar> items;
  for (const ColumnDrift::Bin& bin : column.bins) {
    items.push_back({bin.name, bin.trained, percent(bin.trained), kGrey});
    items.push_back({"", bin.now, percent(bin.now), column.drifted ? kRed : kBlue});
  }
  return card(formatted("{} · {:.2f}", column.name, column.distance), bars(items), column.reason);
}

Html cards_of(const Drift& drift, const std::function<bool(const ColumnDrift&)>& is_shown) {
  Html cards;
  size_t count = 0;
  for (const ColumnDrift& column : drift.columns) {
    if (is_shown(column) && count++ < kMaxCards) cards += drift_card(column);
  }
  return cards;
}

Html column_table(const Drift& drift) {
  std::vector<std::vector<Html>> rows;
  for (const ColumnDrift& column : std::span(drift.columns).first(std::min(drift.columns.size(), kMaxListedColumns))) {
    rows.push_back({column.name, formatted("{:.2f}", column.distance),
                    column.drifted ? tag("span class=flag", "drifted") + " " + column.reason : Html(column.reason)});
  }
  return wide_card({}, table({"Column", ">Distance", "Finding"}, rows),
                   "A distance is 0 for the same distribution, and 1 for no overlap.");
}

}  // namespace

std::string to_html(const DriftResult& result) {
  const Drift& drift = result.drift;
  const auto count = [&](bool ColumnDrift::* flag) {
    return format_count(std::ranges::count(drift.columns, true, flag));
  };
  std::vector<Figure> headline{{count(&ColumnDrift::drifted), "columns have drifted"},
                               {count(&ColumnDrift::follows_time), "have moved with time"},
                               {format_count(drift.columns.size()), "were checked"}};
  if (drift.predictions)
    headline.push_back({formatted("{:.2f}", drift.predictions->distance), "is the predictions' distance"});
  return fragment(
      drift.drifted() ? "The rows have drifted" : "No drift",
      formatted("A sample of {} of {}, beside the training rows of {} · digest {}", format_count(drift.sampled_rows),
                plural(result.rows, "row"), result.model.path, result.model.digest.substr(0, 12)),
      figures(headline) + tag("p class=note", "In each pair of bars, the grey one is the share of the training rows.") +
          warning_section(result.run) + section("Drifted", cards_of(drift, &ColumnDrift::drifted)) +
          section("Predictions", drift.predictions ? drift_card(*drift.predictions) : Html()) +
          section("All columns", column_table(drift)) +
          folded_section("Columns that have moved with time", cards_of(drift, &ColumnDrift::follows_time)));
}

}  // namespace headrace
