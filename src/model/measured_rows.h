#pragma once

#include <algorithm>
#include <span>
#include <vector>
#include "data/features.h"
#include "data/outputs.h"

namespace headrace {

/// Chooses a sample of rows by their ids, so that every learner takes the same rows. A larger sample holds a smaller
/// one.
class IdSample {
 public:
  /// Takes about `wanted` of `rows` rows.
  IdSample(uint64_t wanted, uint64_t rows)
      : below_(static_cast<uint64_t>(
            std::min(1.0, static_cast<double>(wanted) / static_cast<double>(std::max<uint64_t>(rows, 1))) * kDraws)) {}

  [[nodiscard]] bool takes(uint64_t id) const { return id % kDraws < below_; }
  /// Returns the bits of an id that the sample does not depend on. A float holds them exactly.
  [[nodiscard]] static float tag_of(uint64_t id) { return static_cast<float>(id >> kDrawBits); }

 private:
  static constexpr int kDrawBits = 40;
  static constexpr uint64_t kDraws = uint64_t{1} << kDrawBits;

  uint64_t below_;
};

/// A sample of the validation rows, with the margins that a model gave them.
struct MeasuredRows {
  /// This many are enough for prediction intervals.
  static constexpr size_t kIntervalRows = 8192;
  /// The places within a row's record. The margins come last.
  enum Field : uint8_t { kTag, kLabel, kWeight, kExposure, kFirstMargin };

  std::vector<float> records;
  /// Whether the final model has learned from these rows just as from all other training rows.
  bool are_like_other_rows = false;

  /// Adds one row, with `IdSample::tag_of` its id. With an exposure, its label must be a rate.
  void add(float tag, const Features& rows, size_t row, const Outputs& margins, size_t margin_row);
  /// Returns, for each quantile, the shift of its margins that puts the right share of the labels below it. A quantile
  /// whose share is off by no more than chance gets none.
  [[nodiscard]] std::vector<float> quantile_shifts(std::span<const double> levels) const;
  void shift_margins(std::span<const float> shifts);
  void merge(const MeasuredRows& other) { records.insert(records.end(), other.records.begin(), other.records.end()); }
  void fields(auto& archive) { archive(records, are_like_other_rows); }
};

}  // namespace headrace
