#pragma once

#include <vector>
#include "loss/link.h"
#include "metrics/margin_bins.h"
#include "metrics/metric.h"

namespace headrace {

/// Orders a regression's rows by their predictions, in narrow bins. For a deviance that gives the Gini index, and with
/// `in_detail` it gives the deciles.
class LiftMetric final : public MetricOf<LiftMetric> {
 public:
  explicit LiftMetric(const MetricSpec& spec);

  void add(const ScoredBatch& batch) override;
  void merge_sums(const LiftMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(bins_); }

 private:
  /// Weighted sums over some rows.
  struct Totals {
    double exposure = 0;
    double predicted = 0;
    double actual = 0;

    void add(const Totals& more, double share = 1) {
      exposure += share * more.exposure;
      predicted += share * more.predicted;
      actual += share * more.actual;
    }
    void fields(auto& archive) { archive(exposure, predicted, actual); }
  };

  [[nodiscard]] double gini(const Totals& all) const;
  [[nodiscard]] std::vector<Decile> deciles(const Totals& all) const;

  const InverseLink link_;
  const double offset_;
  const double scale_;
  const bool has_gini_;
  const bool has_deciles_;
  const MarginBins margin_bins_;
  std::vector<Totals> bins_;
};

}  // namespace headrace
