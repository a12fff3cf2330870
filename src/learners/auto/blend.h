// Chooses the weights of a blend, from its candidates' margins on the validation rows.
#pragma once

#include <span>
#include <vector>
#include "loss/loss.h"
#include "model/measured_rows.h"

namespace headrace {

/// The validation rows that every candidate has scored, with each candidate's margins.
class SharedRows {
 public:
  SharedRows(const Loss& loss, size_t outputs, size_t candidates)
      : loss_(loss), outputs_(outputs), margins_(candidates) {}

  /// Adds the rows that all of `measured` have. It has an item for each candidate.
  void add(std::span<const MeasuredRows* const> measured);

  [[nodiscard]] size_t rows() const { return labels_.size(); }
  [[nodiscard]] size_t candidates() const { return margins_.size(); }
  /// Returns the mean loss of the blend that has these weights.
  [[nodiscard]] double loss(std::span<const double> weights) const;
  [[nodiscard]] double loss_of(size_t candidate) const;
  /// Returns a sample of at most `count` rows, with that blend's margins.
  [[nodiscard]] MeasuredRows sample(std::span<const double> weights, size_t count) const;

 private:
  [[nodiscard]] Features labels() const;
  void write_margins(std::span<const double> weights, size_t first, size_t count, const Outputs& out) const;

  const Loss& loss_;
  const size_t outputs_;
  std::vector<float> labels_;
  std::vector<float> weights_;
  std::vector<float> exposures_;
  std::vector<std::vector<float>> margins_;  ///< For each candidate, row after row.
};

/// Returns a weight for each candidate. They add up to 1, and one that would add next to nothing gets 0.
/// `evidence` is how many independent rows the validation rows are worth. With little, the weights stay nearly equal.
[[nodiscard]] std::vector<double> choose_weights(const SharedRows& rows, bool has_classes, double evidence);

/// Works like `choose_weights` for an update. The weights are pulled towards the `earlier` ones, and none becomes 0.
[[nodiscard]] std::vector<double> revise_weights(const SharedRows& rows, bool has_classes, double evidence,
                                                 const std::vector<double>& earlier);

}  // namespace headrace
