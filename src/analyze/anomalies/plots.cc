#include "analyze/anomalies/plots.h"

#include <algorithm>
#include <numeric>

namespace headrace {
namespace {

constexpr size_t kMaxPlots = 6;
constexpr size_t kMaxBands = 500;
constexpr size_t kMaxMarks = 200;
constexpr size_t kWorstRows = 20;

double score_of(const AnomalyScore& verdict) { return std::isnan(verdict.score) ? -1 : verdict.score; }

double top_score(const SeriesPlot& plot) { return plot.marks.front().score; }

}  // namespace

void offer_series(std::span<const double> times, std::span<const double> values, std::span<const AnomalyScore> verdicts,
                  std::span<const uint64_t> rows, const std::string& column, std::vector<SeriesPlot>& plots) {
  const double top = score_of(std::ranges::max(verdicts, {}, score_of));
  if (top < 0 || (plots.size() == kMaxPlots && top <= top_score(plots.back()))) return;
  SeriesPlot plot{column};
  const size_t step = (times.size() + kMaxBands - 1) / kMaxBands;
  for (size_t first = 0; first < times.size(); first += step) {
    const size_t count = std::min(step, times.size() - first);
    const auto [low, high] = std::ranges::minmax(values.subspan(first, count));
    plot.bands.push_back({times[first + count / 2], low, high, verdicts[first + count / 2].expected});
  }
  std::vector<uint32_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  const std::span highest = std::span(order).first(std::min(order.size(), kMaxMarks));
  std::ranges::partial_sort(order, order.begin() + std::ssize(highest), {},
                            [&](uint32_t i) { return std::pair(-score_of(verdicts[i]), i); });
  for (const uint32_t i : highest) plot.marks.push_back({rows[i], times[i], values[i], verdicts[i].score});
  plots.insert(std::ranges::upper_bound(plots, top, std::greater(), top_score), std::move(plot));
  plots.resize(std::min(plots.size(), kMaxPlots));
}

void finish_plots(const AnomalyScores& sheet, const ScoreThreshold& cut, AnomalyResult& result) {
  for (SeriesPlot& plot : result.plots) {
    plot.row = plot.marks.front().row;
    std::erase_if(plot.marks, [&](const SeriesPlot::Mark& mark) { return !cut.flags({mark.score}, mark.row); });
  }
  const uint64_t step = (sheet.rows() + kMaxBands - 1) / kMaxBands;
  std::vector<FlaggedRow>& worst = result.worst_rows;
  sheet.for_each([&](const AnomalyScore& verdict, uint64_t row) {
    if (row % step == 0) result.highest_scores.emplace_back(row + 1, NAN);
    auto& highest = result.highest_scores.back();
    if (verdict.score > highest.second || std::isnan(highest.second))
      highest = {static_cast<double>(row + 1), verdict.score};
    if (!cut.flags(verdict, row) || (worst.size() == kWorstRows && verdict.score <= worst.back().score)) return;
    worst.insert(std::ranges::upper_bound(worst, verdict.score, std::greater(), &FlaggedRow::score),
                 {row, verdict.score, result.anomalies_by_column.empty() ? "" : result.columns[verdict.column]});
    worst.resize(std::min(worst.size(), kWorstRows));
  });
}

}  // namespace headrace
