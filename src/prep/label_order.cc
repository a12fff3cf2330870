// Each label has a mean of each feature. If the labels are ordered, those means move smoothly from one to the next. If
// they are codes, the step between neighbours is as long as that between any two.
#include "prep/label_order.h"

#include "prep/sample_values.h"

namespace headrace {
namespace {

/// A label's weight is its number of rows, up to this limit. Otherwise a dominant label would decide alone.
constexpr double kMaxWeight = 200;
constexpr size_t kMaxIndicators = 12;

/// Weighted mean squared differences between the labels' means, less what chance adds.
struct Distances {
  double of_neighbours = 0;
  double of_all = 0;
  double neighbours_variance = 0;  ///< The sampling variance of `of_neighbours`.
};

class LabelMeans {
 public:
  explicit LabelMeans(const std::vector<double>& labels) {
    const std::vector<ValueCount> counts = count_values(labels);
    for (const ValueCount& count : counts) {
      rows_.push_back(static_cast<double>(count.rows));
      weights_.push_back(std::min(rows_.back(), kMaxWeight));
    }
    for (const double label : labels)
      rank_of_row_.push_back(std::ranges::lower_bound(counts, label, {}, &ValueCount::value) - counts.begin());
  }

  [[nodiscard]] size_t size() const { return rows_.size(); }

  /// Adds the distances of a standardised feature to `total`, if its means differ between labels by more than chance.
  void add(const std::vector<double>& feature, Distances& total) const {
    const Moments all = Moments::of(feature);
    if (all.squares <= 0) return;
    std::vector<double> means(size());
    for (size_t r = 0; r < feature.size(); ++r)
      means[rank_of_row_[r]] += (feature[r] - all.mean) / all.deviation() / rows_[rank_of_row_[r]];
    double between = 0;
    for (size_t k = 0; k < size(); ++k) between += rows_[k] * means[k] * means[k];
    const auto freedom = static_cast<double>(size() - 1);
    if (between < freedom + 4 * std::sqrt(2 * freedom) + 4) return;
    const Distances own = distances(means, std::max(all.weight - between, 0.0) / (all.weight - freedom));
    total = {total.of_neighbours + own.of_neighbours, total.of_all + own.of_all,
             total.neighbours_variance + own.neighbours_variance};
  }

  /// Returns the ratio of `of_neighbours` to `of_all` that means on a straight line would have.
  [[nodiscard]] double ratio_on_a_line() const {
    std::vector<double> ranks(size());
    for (size_t k = 0; k < size(); ++k) ranks[k] = static_cast<double>(k);
    const Distances line = distances(ranks, 0);
    return line.of_neighbours / line.of_all;
  }

 private:
  /// `noise` is the variance among the rows of one label.
  [[nodiscard]] Distances distances(const std::vector<double>& means, double noise) const {
    Distances sums;
    double neighbours_weight = 0;
    for (size_t k = 1; k < size(); ++k) {
      const double weight = 1 / (1 / weights_[k - 1] + 1 / weights_[k]);
      const double by_chance = noise * (1 / rows_[k - 1] + 1 / rows_[k]);
      const double square = (means[k] - means[k - 1]) * (means[k] - means[k - 1]);
      sums.of_neighbours += weight * (square - by_chance);
      sums.neighbours_variance += weight * weight * by_chance * (2 * by_chance + 2 * square);
      neighbours_weight += weight;
    }
    const Moments spread = Moments::of(means, weights_);
    double by_chance = 0;
    double pairs_weight = 0;
    for (size_t k = 0; k < size(); ++k) {
      const double weight_of_pairs = weights_[k] * (spread.weight - weights_[k]);
      by_chance += weight_of_pairs * noise / rows_[k];
      pairs_weight += weight_of_pairs / 2;
    }
    return {sums.of_neighbours / neighbours_weight, (spread.weight * spread.squares - by_chance) / pairs_weight,
            sums.neighbours_variance / (neighbours_weight * neighbours_weight)};
  }

  std::vector<double> rows_;
  std::vector<double> weights_;
  std::vector<size_t> rank_of_row_;
};

}  // namespace

LabelOrder label_order(const Schema& schema, const TrainingSummary& summary, size_t target,
                       std::span<const size_t> features) {
  const LabelMeans means(summary.sample.column(target));
  if (means.size() < 3) return LabelOrder::kUnknown;
  Distances total;
  for (const size_t column : features) {
    const std::vector<double> sample = summary.sample.column(column);
    if (kind_of(schema[column].type) == CellKind::kNumber) means.add(ranks_of(sample), total);
    if (kind_of(schema[column].type) != CellKind::kCategory) continue;
    std::vector<ValueCount> counts = count_values(sample);
    std::ranges::stable_sort(counts, std::greater(), &ValueCount::rows);
    for (const ValueCount& count : std::span(counts).first(std::min(counts.size(), kMaxIndicators))) {
      std::vector<double> indicator = sample;
      for (double& x : indicator) x = x == count.value ? 1 : 0;
      if (count.rows >= 30) means.add(indicator, total);
    }
  }
  if (total.of_all <= 0) return LabelOrder::kUnknown;
  // The disorder runs from 0, for means on a line, to about 1 for codes.
  const double line = means.ratio_on_a_line();
  const double disorder = (total.of_neighbours / total.of_all - line) / (1 - line);
  const double error = std::sqrt(total.neighbours_variance) / total.of_all / (1 - line);
  if (disorder < 0.25 && disorder + 2 * error < 0.7) return LabelOrder::kOrdered;
  if (disorder > 0.5 && disorder - 2 * error > 0.35) return LabelOrder::kUnordered;
  return LabelOrder::kUnknown;
}

}  // namespace headrace
