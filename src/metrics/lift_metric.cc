#include "metrics/lift_metric.h"

namespace headrace {

LiftMetric::LiftMetric(const MetricSpec& spec)
    : link_(*spec.loss, spec.target),
      offset_(spec.target.mean),
      scale_(spec.target.scale),
      has_gini_(spec.loss->has_log_link()),
      has_deciles_(spec.in_detail),
      margin_bins_(spec.in_detail ? 8 : 3),
      bins_(margin_bins_.size()) {}

void LiftMetric::add(const ScoredBatch& batch) {
  const Features& rows = batch.rows;
  for (size_t r = 0; r < rows.rows; ++r) {
    const float margin = batch.scores[r].margin;
    const double exposure = rows.exposures != nullptr ? rows.exposures[r] : 1;
    bins_[margin_bins_.bin_of(margin)].add({exposure, exposure * link_(margin), offset_ + scale_ * rows.labels[r]},
                                           rows.weights[r]);
  }
}

void LiftMetric::merge_sums(const LiftMetric& other) {
  for (size_t b = 0; b < bins_.size(); ++b) bins_[b].add(other.bins_[b]);
}

// It is twice the area between the diagonal and the Lorenz curve, which is the share of the labels' total against the
// share of the exposure.
double LiftMetric::gini(const Totals& all) const {
  double area = 0;
  double below = 0;
  for (const Totals& bin : bins_) {
    area += bin.exposure * (below + bin.actual / 2);
    below += bin.actual;
  }
  return 1 - 2 * area / (all.exposure * all.actual);
}

std::vector<Decile> LiftMetric::deciles(const Totals& all) const {
  constexpr size_t kParts = 10;
  const double width = all.exposure / kParts;
  std::array<Totals, kParts> parts{};
  double start = 0;
  for (const Totals& bin : bins_) {
    const double end = start + bin.exposure;
    for (size_t p = 0; p < kParts && bin.exposure > 0; ++p) {
      const double low = width * static_cast<double>(p);
      const double overlap = std::min(end, low + width) - std::max(start, low);
      if (overlap > 0) parts[p].add(bin, overlap / bin.exposure);
    }
    start = end;
  }
  std::vector<Decile> result;
  for (const Totals& part : parts) result.push_back({part.predicted / part.exposure, part.actual / part.exposure});
  return result;
}

void LiftMetric::finish(Scores& scores) const {
  Totals all;
  for (const Totals& bin : bins_) all.add(bin);
  if (has_gini_) scores.add("gini", gini(all), 0);
  if (has_deciles_ && all.exposure > 0) scores.deciles = deciles(all);
}

}  // namespace headrace
