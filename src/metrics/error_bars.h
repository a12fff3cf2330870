// Says how far scores might be off, for the chance that went into their rows.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "metrics/margin_bins.h"
#include "metrics/metric_set.h"

namespace headrace {

/// Returns half of the width of the 95% interval of a mean over `count` items, at least 2, given its standard error.
[[nodiscard]] double error_bar(double standard_error, size_t count);

/// Returns the mean of each metric over the folds that have it, with an error bar from their spread.
[[nodiscard]] Scores mean_over_folds(std::span<const FoldReport> folds);

/// Gives every metric of a model with a target an error bar, by a jackknife: the rows are dealt into parts, and the
/// metrics are computed again without each part in turn.
class Jackknife {
 public:
  static constexpr size_t kParts = 64;

  Jackknife() = default;
  explicit Jackknife(MetricSpec spec);

  /// Returns the part of a row. Rows that are not independent of each other must have the same hash.
  [[nodiscard]] static uint8_t part_of(uint64_t hash) { return mix64(hash) % kParts; }
  /// Adds to one part the rows that `row_parts` puts there. Thread-safe for different parts.
  void add(const ScoredBatch& batch, const uint8_t* row_parts, size_t part);
  void merge(const Jackknife& other);
  [[nodiscard]] size_t parts_with_rows() const;
  /// Gives `scores`, which must be those of the same rows, error bars. A wider one that they already have stays.
  void finish(Scores& scores) const;
  void fields(auto& archive) { archive(spec_, centre_, parts_); }

 private:
  struct Part {
    MetricSet metrics;
    /// For a binary task, the weights of the negative and of the positive rows in each bin of margins.
    std::vector<double> levels;

    void merge(const Part& other);
    void fields(auto& archive) { archive(metrics, levels); }
  };

  [[nodiscard]] Part empty_part() const;
  [[nodiscard]] Metrics metrics_without(size_t left_out) const;

  MetricSpec spec_;
  float centre_ = 0;  ///< The margin of the best constant, around which the bins are narrowest.
  std::vector<Part> parts_;
};

}  // namespace headrace
