#pragma once

#include <cstdint>
#include <vector>

#include "metrics/metric.h"

namespace headrace {

/// The log loss takes no probability to be less than this.
inline constexpr double kMinProbability = 1e-16;

/// The mean of the loss that the model was trained on.
class LossMetric final : public MetricOf<LossMetric> {
 public:
  explicit LossMetric(const MetricSpec& spec) : function_(spec.loss) {}

  void add(const ScoredBatch& batch) override;
  void merge_sums(const LossMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(rows_, weight_, loss_, constant_loss_, squared_gains_); }

  [[nodiscard]] uint64_t rows() const { return rows_; }
  [[nodiscard]] double mean_loss() const { return loss_ / weight_; }
  /// Whether the model's loss is below the constant's by more than chance would explain.
  [[nodiscard]] bool beats_constant() const;
  /// Whether it is above the constant's by a tenth, and by far more than chance would explain.
  [[nodiscard]] bool loses_to_constant() const;

 private:
  [[nodiscard]] double standard_error_of_gain() const;

  const LossHandle function_;
  uint64_t rows_ = 0;
  double weight_ = 0;
  double loss_ = 0;
  double constant_loss_ = 0;
  double squared_gains_ = 0;  ///< The sum of squares of each row's weighted gain over the baseline.
};

/// Fills in the score of each row whose label training saw.
void compute_row_scores(const MetricSpec& spec, const Features& rows, const Outputs& margins, RowScore* out);

}  // namespace headrace
