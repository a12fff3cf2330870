// Chooses among candidate parameters by their validation loss.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "train/executor.h"

namespace headrace {

struct SearchResult {
  std::vector<double> losses;  ///< Each candidate's validation loss, or NaN if it diverged.
  size_t best = 0;
  uint64_t passes = 0;
};

/// Trains each candidate on the fit rows, sharing scans where it can, and scores it on the validation rows.
[[nodiscard]] SearchResult search(Executor& executor, std::vector<TrainSpec> candidates, const ModelSpec& model_spec);

}  // namespace headrace
