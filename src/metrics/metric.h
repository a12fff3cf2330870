#pragma once

#include <memory>
#include "headrace/results.h"
#include "loss/loss.h"

namespace headrace {

/// How a model with a target did on one row.
struct RowScore {
  double loss = 0;   ///< In the target's units.
  float margin = 0;  ///< The first output's.
  /// The probability of the positive class or, among many classes, of the answer.
  float confidence = 0;
  uint32_t answer = 0;
};

/// Rows with what a model made of them. A row whose label is NaN has a class that training never saw, and is skipped.
struct ScoredBatch {
  Features rows;
  const RowScore* scores = nullptr;  ///< For a model with a target.
  Outputs outputs;                   ///< For a model without one.
};

/// What the metrics need to know of the model.
struct MetricSpec {
  Target target;
  LossHandle loss;
  std::optional<double> threshold;
  uint64_t dimensions = 0;  ///< Without a target: the number of clusters or components.
  uint64_t columns = 0;     ///< Without a target: the number of dense features.
  bool in_detail = false;   ///< Also keep the confusion matrix, the calibration and a sample of predictions.

  void fields(auto& archive) { archive(target, loss, threshold, dimensions, columns, in_detail); }
};

/// Sums over scored rows that end as one or more scores, each beside that of the best constant.
class Metric {
 public:
  virtual ~Metric() = default;

  /// Rows must be added in order, so that the sums do not depend on the threads.
  virtual void add(const ScoredBatch& batch) = 0;
  /// `other` is of the same class and spec, and has the rows that come next.
  virtual void merge(const Metric& other) = 0;
  /// Adds its scores, but for those that the rows cannot define.
  virtual void finish(Scores& scores) const = 0;

  virtual void save(ArchiveWriter& archive) const = 0;
  virtual void load(ArchiveReader& archive) = 0;
};

/// Derives the plumbing of a Metric from its `merge_sums` and `fields`.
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
