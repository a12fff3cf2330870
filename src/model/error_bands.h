#pragma once

#include <cstdint>
#include <span>
#include <vector>
#include "loss/loss.h"
#include "model/measured_rows.h"

namespace headrace {

/// Gives a regression's prediction intervals, by normalised conformal prediction (Papadopoulos et al., 2008).
///
/// Each side of an interval is a multiple of the usual error on that side, among rows that are alike: rows with a
/// similar prediction or, in a model of several quantiles, with a similar distance between the outer ones. The multiple
/// is the least that covers enough of the measured rows.
struct ErrorBands {
  /// The usual errors of the rows around one value of `place_of`.
  struct Knot {
    double place = 0;
    double below = 0;
    double above = 0;

    void fields(auto& archive) { archive(place, below, above); }
  };

  std::vector<Knot> knots;
  std::vector<float> multiples;  ///< The one that each measured row needs, in rising order.
  /// Whether the model that was measured had learned from those rows, which makes intervals too narrow.
  bool is_in_sample = false;
  /// If so, a label stands for the numbers within a half of it, and intervals end at whole numbers.
  bool has_whole_labels = false;

  [[nodiscard]] static ErrorBands fit(const Loss& loss, const Target& target, MeasuredRows measured);
  /// Returns what makes rows alike, given a row's prediction for each output.
  [[nodiscard]] static double place_of(std::span<const double> predictions) {
    return predictions.size() > 1 ? predictions.back() - predictions.front() : predictions[0];
  }

  /// A small sample of rows may be harder or easier than most by chance. A model that has learned from all rows alike
  /// shows by how much, in its errors on the `sample` and on `all` rows. This takes that out of the multiples.
  void correct_for_sampling(const Loss& loss, const Target& target, MeasuredRows sample, MeasuredRows all);

  /// Returns nothing if too few rows were measured for an interval that holds this share of the labels.
  [[nodiscard]] std::optional<double> multiple_for(double share) const;
  [[nodiscard]] Knot usual_errors(double place) const;
  /// Returns the lower and upper end of the interval around `prediction`.
  [[nodiscard]] std::pair<double, double> interval(double prediction, double place, double multiple) const;
  void fields(auto& archive) { archive(knots, multiples, is_in_sample, has_whole_labels); }
};

}  // namespace headrace
