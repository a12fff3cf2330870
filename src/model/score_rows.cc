#include "model/score_rows.h"

#include "exec/scan.h"
#include "learn/metrics.h"
#include "model/predictor.h"

namespace headrace {

Scores score_test_rows(Context& context, Dataset& dataset, const Model& model) {
  const uint64_t total = dataset.totals().rows.of(Side::kTest);
  if (total == 0) return {};
  Scan scan(context, dataset, model.transforms, {&model.target, dataset.rule().weight, 1});
  const Crew crew = context.budget().reserve_crew(Scorer::bytes(model) + scan.window_rows() * sizeof(float),
                                                  context.pool().size(), "scoring");
  std::vector<Scorer> scorers(crew.count, Scorer(context.kernels(), model));
  std::optional<Ranking> ranking;
  if (model.target.task == Task::kBinary) ranking.emplace(context, total);

  ScoreSums sums;
  std::vector<float> ranks;
  scan.run_test_rows([&](const Features& window, uint64_t) {
    context.timed("score", [&] {
      std::vector<ScoreSums> parts((window.rows + kMaxBlockRows - 1) / kMaxBlockRows);
      ranks.resize(window.rows);
      context.pool().for_each(parts.size(), crew.count, [&](size_t part, unsigned worker) {
        context.check_cancelled();
        const size_t first = part * kMaxBlockRows;
        const Features rows = window.slice(first, std::min(kMaxBlockRows, window.rows - first));
        const Outputs margins = scorers[worker].margins(rows);
        parts[part] = ScoreSums::of(model.target, rows, margins);
        std::copy_n(margins[0], rows.rows, &ranks[first]);
      });
      for (const ScoreSums& part : parts) sums.merge(part);
      for (size_t r = 0; ranking && r < window.rows; ++r) {
        if (!std::isnan(window.labels[r])) ranking->add(ranks[r], window.labels[r] == 1, window.weights[r]);
      }
    });
  });
  return context.timed("score", [&] { return make_scores(model.target, sums, ranking); });
}

}  // namespace headrace
