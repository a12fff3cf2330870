// Compares two models' losses on the same rows.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/results.h"

namespace headrace {

/// The sums of a model's losses over each of some parts of the rows. Two models' sums can be compared part by part, if
/// both dealt each row by the same hash.
class LossParts {
 public:
  /// Rows that are not independent of each other must have the same hash.
  void add(uint64_t hash, double weight, double loss);
  void merge(const LossParts& other);
  [[nodiscard]] size_t parts_with_rows() const;
  /// Returns the mean loss of all parts but one. Any index past the last leaves none out.
  [[nodiscard]] double mean_without(size_t left_out) const;
  [[nodiscard]] bool has_rows(size_t part) const { return part < weights_.size() && weights_[part] > 0; }
  void fields(auto& archive) { archive(weights_, losses_); }

  static constexpr size_t kParts = 64;

 private:
  std::vector<double> weights_;  ///< It is empty until a row is added.
  std::vector<double> losses_;
};

/// Turns a mean loss into the score that users know it by.
using ScoreScale = std::function<double(double)>;

/// Returns the difference with its interval, by a jackknife over the parts.
[[nodiscard]] Difference paired_difference(const LossParts& old_parts, const LossParts& new_parts,
                                           const ScoreScale& scale);

/// Returns the difference whose interval reaches `error_bar` to each side, with its verdict.
[[nodiscard]] Difference difference_of(double old_loss, double new_loss, double error_bar);

}  // namespace headrace
