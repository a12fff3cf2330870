// Compares new rows with the profile of a model's training rows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "headrace/results.h"
#include "model/data_profile.h"
#include "prep/sketches.h"
#include "runtime/context.h"

namespace headrace {

/// A uniform sample of the rows to check.
struct NewRows {
  const Schema& schema;
  const RowSample& sample;          ///< Its first columns are those of `schema`.
  std::vector<double> predictions;  ///< The `profiled_prediction` of some of the rows, if any are known.
  /// For each column that some file lacks, the name of the first such file.
  std::map<std::string, std::string> absent;
};

[[nodiscard]] Drift find_drift(const DataProfile& profile, const NewRows& rows);

/// Warns if there is drift. `subject` names the rows, as in "the test rows".
void warn_of_drift(Context& context, const Drift& drift, const std::string& subject);

}  // namespace headrace
