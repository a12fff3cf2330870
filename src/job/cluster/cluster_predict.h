// Predictions on a cluster. For a folder, the workers write them. Otherwise they pass through the driver, in order.
#pragma once

#include "cluster/cluster_executor.h"
#include "job/cluster/worker_table.h"
#include "job/drift_sample.h"
#include "job/row_output.h"
#include "train/sent_model.h"

namespace headrace {

inline constexpr const char* kPredictWork = "predict";
inline constexpr const char* kKeptFieldsWork = "fields";

/// The driver's side of predicting on a cluster.
class ClusterPrediction {
 public:
  /// `split` is the executor of the split table if only one side is to be predicted, and otherwise null.
  ClusterPrediction(Job& job, const FileTable& table, Executor* split, const Model& model,
                    const PredictOptions& options, DriftSample& sample);

  /// Whether an output on a cluster is a folder of Parquet files.
  [[nodiscard]] static bool is_folder(const std::string& output);
  /// Works like `FileTable::kept_fields`, but asks a worker if the files exist only on the workers.
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Field>> kept_fields(bool guesses) const;
  // Each returns the number of rows. `is_typed` is as for PredictionColumns.
  uint64_t write(TableWriter& writer, bool is_typed, BadRowsFile& bad_rows);
  uint64_t write_folder(BadRowsFile& bad_rows);

 private:
  using Taker = std::function<void(std::vector<std::shared_ptr<arrow::Array>>)>;

  [[nodiscard]] std::vector<PlacedTask> tasks() const;
  /// `path_of` names each task's file, or is empty if `take` is to get the rows.
  uint64_t run(bool is_typed, const std::function<std::string(size_t)>& path_of, const Taker& take,
               BadRowsFile& bad_rows);

  Context& context_;
  Workers& workers_;
  const FileTable& table_;
  ClusterExecutor* split_;
  const Model& model_;
  const PredictOptions& options_;
  DriftSample& sample_;
};

/// Runs a kPredictWork or kKeptFieldsWork task on a worker. `split` holds the task's partitions, or is null if it has
/// none.
[[nodiscard]] Bytes answer_for_predict(Context& context, const std::string& work, ByteView shared,
                                       const ShardTask& task, WorkerTable& table, Dataset* split);

}  // namespace headrace
