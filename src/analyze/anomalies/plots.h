// Collects the data for the plots of an anomaly report, in bounded memory.
#pragma once

#include <span>

#include "analyze/anomalies/anomaly_scores.h"
#include "headrace/analysis.h"

namespace headrace {

/// Offers a fitted series to `plots`, which keeps the few series with the highest scores. `rows` holds each point's
/// position in the table. The highest scores are marked for now, and `finish_plots` keeps the marks that are anomalies.
void offer_series(std::span<const double> times, std::span<const double> values, std::span<const AnomalyScore> verdicts,
                  std::span<const uint64_t> rows, const std::string& column, std::vector<SeriesPlot>& plots);

/// Fills in the plot of the scores and the list of the worst rows, without their cells. Drops the marks that `cut` does
/// not flag.
void finish_plots(const AnomalyScores& sheet, const ScoreThreshold& cut, AnomalyResult& result);

}  // namespace headrace
