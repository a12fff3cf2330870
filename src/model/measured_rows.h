#pragma once

#include <span>
#include <vector>
#include "data/features.h"
#include "data/outputs.h"

namespace headrace {

/// A sample of a regression's validation rows, with the margins that a model gave them.
struct MeasuredRows {
  static constexpr size_t kWantedRows = 8192;
  /// The places within a row's record. The margins come last.
  enum Field : uint8_t { kLabel, kWeight, kExposure, kFirstMargin };

  std::vector<float> records;
  /// Whether the final model has learned from these rows just as from all other training rows.
  bool are_like_other_rows = false;

  /// Returns the step between the rows to take, for a sample from `rows` rows.
  [[nodiscard]] static uint64_t step_for(uint64_t rows) { return rows / kWantedRows + 1; }
  /// Adds one row. With an exposure, its label must be a rate.
  void add(const Features& rows, const Outputs& margins, size_t row);
  /// Returns, for each quantile, the shift of its margins that puts the right share of the labels below it. A quantile
  /// whose share is off by no more than chance gets none.
  [[nodiscard]] std::vector<float> quantile_shifts(std::span<const double> levels) const;
  void shift_margins(std::span<const float> shifts);
  void merge(const MeasuredRows& other) { records.insert(records.end(), other.records.begin(), other.records.end()); }
  void fields(auto& archive) { archive(records, are_like_other_rows); }
};

}  // namespace headrace
