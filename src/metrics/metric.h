// The interface of a metric, and the scored rows that it is computed from.
#pragma once

#include <cstdint>
#include <optional>

#include "headrace/results.h"
#include "loss/loss.h"

namespace headrace {

/// How a model with a target did on one row.
struct RowScore {
  double loss = 0;           ///< The loss is in the target's units.
  double constant_loss = 0;  ///< The loss of the best constant.
  float margin = 0;          ///< The margin of the main output.
  /// The probability of the positive class or, among many classes, of the answer.
  float confidence = 0;
  uint16_t answer = 0;
  /// How many of the row's quantiles are below its label, and how many are at or below it.
  uint8_t quantiles_below = 0;
  uint8_t quantiles_up_to = 0;
};

/// Rows with a model's results for them. A row whose label is NaN has a class that training never saw, and is skipped.
struct ScoredBatch {
  Features rows;
  const RowScore* scores = nullptr;  ///< It is set for a model with a target.
  Outputs outputs;                   ///< It is set for a model without a target.
};

/// What the metrics need to know of the model.
struct MetricSpec {
  Target target;
  LossHandle loss;
  std::optional<double> threshold;
  uint64_t dimensions = 0;        ///< Without a target: the number of clusters or components.
  uint64_t columns = 0;           ///< Without a target: the number of dense features.
  bool in_detail = false;         ///< Also keep the confusion matrix, the calibration and a sample of predictions.
  bool with_calibration = false;  ///< Keep the calibration even without `in_detail`.

  void fields(auto& archive) { archive(target, loss, threshold, dimensions, columns, in_detail, with_calibration); }
};

/// Accumulates sums over scored rows, and turns them into scores. Each score is paired with that of the best constant.
class Metric {
 public:
  virtual ~Metric() = default;

  /// Rows must be added in order, so that the sums do not depend on the threads.
  virtual void add(const ScoredBatch& batch) = 0;
  /// `other` is of the same class and spec, and has the rows that come next.
  virtual void merge(const Metric& other) = 0;
  /// Adds this metric's scores to `scores`, except those that are undefined for these rows.
  virtual void finish(Scores& scores) const = 0;

  virtual void save(ArchiveWriter& archive) const = 0;
  virtual void load(ArchiveReader& archive) = 0;
};

/// Implements `merge`, `save` and `load` from the derived class's `merge_sums` and `fields`.
template <class Self>
class MetricOf : public Metric {
 public:
  void merge(const Metric& other) final { static_cast<Self&>(*this).merge_sums(static_cast<const Self&>(other)); }
  void save(ArchiveWriter& archive) const final { archive(static_cast<const Self&>(*this)); }
  void load(ArchiveReader& archive) final { archive(static_cast<Self&>(*this)); }

 private:
  MetricOf() = default;
  friend Self;
};

}  // namespace headrace
