// What a report shows of anomalies, in bounded memory.
#pragma once

#include <span>

#include "analyze/anomalies/score_sheet.h"
#include "headrace/analysis.h"

namespace headrace {

/// Offers one fitted series to `plots`, which keeps the few with the highest scores. `rows` are the points' places in
/// the table. Its marks are the highest scores, until `finish_plots` knows which of them are anomalies.
void offer_series(std::span<const double> times, std::span<const double> values, std::span<const Verdict> verdicts,
                  std::span<const uint64_t> rows, const std::string& column, std::vector<SeriesPlot>& plots);

/// Fills in the plot of the scores and the worst rows, still without their cells, and drops marks that are not flagged.
void finish_plots(const ScoreSheet& sheet, const ScoreCut& cut, AnomalyResult& result);

}  // namespace headrace
