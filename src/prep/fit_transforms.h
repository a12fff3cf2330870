#pragma once

#include <string>
#include <vector>

#include "headrace/results.h"
#include "prep/summary.h"
#include "prep/target.h"
#include "prep/transforms.h"
#include "runtime/context.h"

namespace headrace {

/// What a learner wants of its features.
enum class FeatureStyle : uint8_t {
  kScaled,   ///< Standardised, clipped and log_scaled.
  kRaw,      ///< Numbers as they are, each with a missing flag, and no more categories than a tree can split.
  kNumbers,  ///< Numbers alone, not clipped, on a rough scale for `standardise_exactly` to settle.
};

struct TransformOptions {
  /// Places in the schema of the columns that may become features, in rising order.
  std::vector<size_t> candidates;
  /// Pairs of column names, where `*` and `?` are wildcards.
  std::vector<std::pair<std::string, std::string>> crosses;
  /// The slots that hashed features share.
  uint64_t hashed_slots = 0;
  bool keep_extremes = false;  ///< As in ScaleOptions.

  FeatureStyle style = FeatureStyle::kScaled;
  double value_growth = 1;  ///< For a sample: how many times as many distinct values the whole table has.
  /// With it, roles are inferred: row numbers, codes and stand-ins. Without, every number is an amount.
  const Target* target = nullptr;
  std::set<size_t> amounts;  ///< Columns that the user has said are numbers.
};

inline constexpr const char* kIdReason = "ID";
inline constexpr const char* kRowNumberReason = "row number or ID";
inline constexpr const char* kNotANumberReason = "not numbers";

/// Leaves out the columns that are empty, constant or IDs. It notes those, and what else it decides, in `report`.
[[nodiscard]] Transforms fit_transforms(Context& context, const Table& table, const TrainingSummary& summary,
                                        const TransformOptions& options, TableReport& report);

}  // namespace headrace
