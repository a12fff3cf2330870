#pragma once

#include <string>
#include <vector>

#include "prep/summary.h"
#include "prep/transforms.h"
#include "runtime/context.h"

namespace headrace {

/// What a learner wants of its features.
enum class FeatureStyle : uint8_t {
  kScaled,    ///< Standardised, clipped and tamed.
  kForTrees,  ///< Numbers as they are, each with a missing flag, and no more categories than a tree can split.
  kNumbers,   ///< Numbers alone, not clipped, on a rough scale for `standardise_exactly` to settle.
};

struct TransformOptions {
  /// Places in the schema of the columns that may become features, in rising order.
  std::vector<size_t> candidates;
  /// Pairs of column names, where `*` and `?` are wildcards.
  std::vector<std::pair<std::string, std::string>> crosses;
  /// The slots that hashed features share.
  uint64_t hashed_slots = 0;
  bool keep_extremes = false;               ///< As in ScaleOptions.
  bool shares_slots_among_outputs = false;  ///< For the caller, which knows their number.
  FeatureStyle style = FeatureStyle::kScaled;
  double value_growth = 1;  ///< For a sample: how many times as many distinct values the whole table has.
};

/// Leaves out, with a warning, the columns that are empty, constant or IDs.
[[nodiscard]] Transforms fit_transforms(Context& context, const Schema& schema, const TrainingSummary& summary,
                                        const TransformOptions& options);

}  // namespace headrace
