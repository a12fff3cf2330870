#pragma once

#include <memory>
#include <vector>
#include "loss/link.h"
#include "model/model.h"

namespace headrace {

/// A model's scorer, with room for its outputs. Use one for each thread.
class BlockScorer {
 public:
  explicit BlockScorer(const Model& model)
      : target_(model.target), scorer_(model.make_scorer()), count_(model.outputs()) {}

  [[nodiscard]] static uint64_t bytes(const Model& model) {
    return model.outputs() * kMaxBlockRows * sizeof(float) + model.scorer_bytes();
  }

  /// Returns the outputs for at most kMaxBlockRows rows. They are valid until the next call.
  [[nodiscard]] Outputs score(const Features& rows) {
    const Outputs outputs = score_unsettled(rows);
    settle_margins(target_, outputs, rows.rows);
    return outputs;
  }
  /// The same, before `settle_margins`.
  [[nodiscard]] Outputs score_unsettled(const Features& rows) {
    values_.assign(count_ * rows.rows, 0);
    const Outputs outputs{values_.data(), rows.rows, count_};
    scorer_->score(rows, outputs);
    return outputs;
  }

 private:
  const Target& target_;
  std::unique_ptr<Scorer> scorer_;
  size_t count_;
  std::vector<float> values_;
};

}  // namespace headrace
