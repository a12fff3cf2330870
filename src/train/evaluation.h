#pragma once

#include "kernels/kernels.h"
#include "metrics/metrics.h"
#include "model/predictor.h"
#include "train/score_rows.h"

namespace headrace {

/// A pass that evaluates a model, on all threads.
class Evaluation {
 public:
  /// Gets a part of a window, the place of its first row in that, and its outputs.
  using PartVisitor = std::function<void(const Features&, size_t, const Outputs&)>;

  Evaluation(Context& context, Dataset& dataset, const Model& model, const ScoreRequest& request)
      : context_(context),
        scan_(context, dataset, model.transforms,
              {.target = &model.target,
               .weight = dataset.rule().weight,
               .class_weights = request.class_weights,
               .group = request.by}),
        memory_(context.budget().reserve(scan_.window_rows() * (sizeof(RowScore) + sizeof(uint64_t)) +
                                             24 * model.target.keys.size() * model.target.keys.size(),
                                         "scoring")),
        scorers_(context, Scorer::bytes(model), "scoring", [&] { return Scorer(vector_kernels(), model); }) {}

  [[nodiscard]] size_t window_rows() const { return scan_.window_rows(); }

  /// `after` gets each window, on this thread, once all its parts are done.
  void run(std::optional<TrainingRows> training, const PartVisitor& visit,
           const std::function<void(const Features&)>& after) {
    const auto consume = [&](const Features& window, uint64_t) {
      context_.timed("score", [&] {
        scorers_.for_each((window.rows + kMaxBlockRows - 1) / kMaxBlockRows, [&](size_t part, Scorer& scorer) {
          context_.check_cancelled();
          const size_t first = part * kMaxBlockRows;
          const Features rows = window.slice(first, std::min(kMaxBlockRows, window.rows - first));
          visit(rows, first, scorer.margins(rows));
        });
        after(window);
      });
    };
    if (training) {
      scan_.run({"scoring", *training, std::nullopt}, 0, consume);
    } else {
      scan_.run_test_rows(consume);
    }
  }

  /// The same, where each part adds to `size` sums of its own. They are added up in row order.
  std::vector<double> sum(std::optional<TrainingRows> training, size_t size,
                          const std::function<void(const Features&, size_t, const Outputs&, std::span<double>)>& add,
                          const std::function<void(const Features&)>& after) {
    std::vector<double> sums(size);
    std::vector<std::vector<double>> parts(window_rows() / kMaxBlockRows + 1);
    run(
        training,
        [&](const Features& rows, size_t first, const Outputs& outputs) {
          add(rows, first, outputs, parts[first / kMaxBlockRows] = std::vector<double>(size));
        },
        [&](const Features& window) {
          after(window);
          for (std::vector<double>& part : parts)
            std::ranges::transform(std::exchange(part, {}), sums, sums.begin(), std::plus());
        });
    return sums;
  }

 private:
  Context& context_;
  Scan scan_;
  Reservation memory_;
  WorkerStates<Scorer> scorers_;
};

}  // namespace headrace
