#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "metrics/metric.h"
#include "model/block_scorer.h"
#include "train/score_rows.h"

namespace headrace {

/// A pass that evaluates a model, on all threads.
class Evaluation {
 public:
  /// Receives a part of a window, the index of the part's first row in the window, and the model's outputs for the
  /// part.
  using PartVisitor = std::function<void(const Features&, size_t, const Outputs&)>;

  Evaluation(Context& context, Dataset& dataset, const Model& model, const ScoreRequest& request)
      : context_(context),
        scan_(context, dataset, model.transforms,
              {.target = &model.target,
               .weight = dataset.rule().weight,
               .class_weights = request.class_weights,
               .keys = key_columns(dataset, model, request),
               .is_for_scores = true}),
        key_count_(key_columns(dataset, model, request).size()),
        memory_(context.budget().reserve(scan_.window_rows() * (sizeof(RowScore) + 4 * sizeof(uint64_t)) +
                                             24 * model.target.keys.size() * model.target.keys.size() + 3 * kMiB,
                                         "scoring")),
        scorers_(context, BlockScorer::bytes(model), "scoring", [&] { return BlockScorer(model); }) {}

  [[nodiscard]] size_t window_rows() const { return scan_.window_rows(); }
  [[nodiscard]] size_t key_count() const { return key_count_; }

  /// Scores the given training rows, or else the test rows. `visit` runs on any thread. `after` receives each window on
  /// the calling thread, once all the window's parts are done.
  void run(std::optional<TrainingRows> training, const PartVisitor& visit,
           const std::function<void(const Features&)>& after) {
    const auto consume = [&](const Features& window, uint64_t) {
      context_.timed("score", [&] {
        scorers_.for_each((window.rows + kMaxBlockRows - 1) / kMaxBlockRows, [&](size_t part, BlockScorer& scorer) {
          context_.check_cancelled();
          const size_t first = part * kMaxBlockRows;
          const Features rows = window.slice(first, std::min(kMaxBlockRows, window.rows - first));
          visit(rows, first, scorer.score(rows));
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

  /// Works like `run`, but `sum_part` returns the sums of one part, which are merged into `total` in row order.
  template <class State>
  void merge_parts(std::optional<TrainingRows> training, State& total, const auto& sum_part) {
    std::vector<std::optional<State>> parts(window_rows() / kMaxBlockRows + 1);
    const auto visit = [&](const Features& rows, size_t first, const Outputs& outputs) {
      parts[first / kMaxBlockRows] = sum_part(rows, first, outputs);
    };
    run(training, visit, [&](const Features&) {
      for (std::optional<State>& part : parts) {
        if (part) total.merge(*part);
        part.reset();
      }
    });
  }

 private:
  /// The keys are those of --by, of a ranking's group or the split's column, and of the pairing, as far as they exist.
  static std::vector<std::string> key_columns(const Dataset& dataset, const Model& model, const ScoreRequest& request) {
    const SplitCuts& cuts = dataset.rule().cuts;
    const std::string& split_column = cuts.key.empty() ? cuts.time : cuts.key;
    std::vector<std::string> names{request.by, model.target.group.empty() ? split_column : model.target.group};
    if (request.pairing) {
      names.insert(names.end(), request.pairing->columns.begin(), request.pairing->columns.end());
      names.push_back(request.pairing->periods.column.name);
    }
    std::erase(names, "");
    return names;
  }

  Context& context_;
  Scan scan_;
  const size_t key_count_;
  Reservation memory_;
  WorkerStates<BlockScorer> scorers_;
};

}  // namespace headrace
