#pragma once

#include <string>
#include <vector>

#include "headrace/results.h"
#include "prep/summary.h"
#include "prep/target.h"
#include "prep/transforms.h"
#include "runtime/context.h"

namespace headrace {

struct TransformOptions {
  /// The schema indices of the columns that may become features, in ascending order.
  std::vector<size_t> candidates;
  /// Pairs of column names, where `*` and `?` are wildcards.
  std::vector<std::pair<std::string, std::string>> crosses;
  /// The number of slots that the hashed features share.
  uint64_t hashed_slots = 0;
  double slots_per_value = 2;  ///< What a large hashed feature asks for.
                               /// The inputs that a kRaw learner gives to large sparse features.
  uint64_t dense_slots = 0;
  /// Only what another library can compute from raw values: no origins, and codes only if their values are known.
  bool is_portable = false;
  /// As a checkpoint of version 1 had them for kRaw: a large category's commonest values, and only `dense_slots` hashed
  /// slots.
  bool has_older_raw_features = false;
  /// They are to be joined with transforms of another style. So both set stand-ins apart, and both can be exported.
  bool is_section = false;
  bool keep_extremes = false;  ///< As in ScaleOptions.

  FeatureStyle style = FeatureStyle::kScaled;
  double value_growth = 1;  ///< For a sample: how many times as many distinct values the whole table has.
  /// If it is set, the roles of numbers are inferred: row numbers, codes and stand-ins. Otherwise every number is an
  /// amount.
  const Target* target = nullptr;
  std::set<size_t> amounts;  ///< Columns that the user has said are numbers.
  /// Columns that give only features which rise with them: no codes, stand-ins, parts of a time or crosses.
  std::set<size_t> monotone;
  std::optional<size_t> exposure;  ///< A candidate that becomes an input without any feature.
};

inline constexpr const char* kIdReason = "ID";
inline constexpr const char* kRowNumberReason = "row number or ID";
inline constexpr const char* kNotANumberReason = "not numbers";

/// Fits the transforms to a summary of the training rows. Columns that are empty, constant or IDs are left out. Those
/// and the other decisions are noted in `report`.
[[nodiscard]] Transforms fit_transforms(Context& context, const Table& table, const TrainingSummary& summary,
                                        const TransformOptions& options, TableReport& report);

}  // namespace headrace
