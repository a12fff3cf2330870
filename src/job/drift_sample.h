// Samples rows as they stream past a model, to check them for drift.
#pragma once

#include <mutex>

#include "job/row_output.h"
#include "model/drift.h"
#include "model/predictor.h"

namespace headrace {

/// A uniform sample of a table's rows with their predictions. It does not depend on the order in which they are added,
/// or on whether some are added twice. Thread-safe.
class DriftSample {
 public:
  /// Returns the columns to read for a model: its inputs and, if the files have it, the column of its periods.
  [[nodiscard]] static ColumnRequest columns(const ModelSpec& model);

  /// Only rows with a priority below `max_priority` are sampled.
  DriftSample(Context& context, const FileTable& table, const Model& model, uint64_t max_priority = UINT64_MAX);
  /// Returns a limit on the priorities that still leaves enough of the table's rows, so that each of many tasks need
  /// not send a whole sample.
  [[nodiscard]] uint64_t sufficient_priority() const;

  /// Returns the rows of a batch that may belong to the sample.
  [[nodiscard]] std::vector<uint32_t> candidates(const BatchPlace& place, size_t rows) const;
  /// Adds those rows. `prediction_of` takes an index into `rows`.
  void add(const BatchPlace& place, const Batch& batch, std::span<const uint32_t> rows,
           const std::function<double(size_t)>& prediction_of);
  /// Returns what adds each batch, for a job that needs no predictions but those of the sampled rows.
  [[nodiscard]] RowOutput sampling();
  /// Adds what a worker has sampled from other rows.
  void merge(const RowSample& other);
  [[nodiscard]] const RowSample& rows() const { return sample_; }

  /// Compares the sample with the model's profile. No rows may be added after this.
  [[nodiscard]] Drift finish();

 private:
  const FileTable& table_;
  const Model& model_;
  const uint64_t max_priority_;
  const Reservation memory_;
  mutable std::mutex mutex_;
  RowSample sample_;  ///< It has the table's columns, and then the prediction.
  std::set<uint64_t> priorities_;
};

}  // namespace headrace
