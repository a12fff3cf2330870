#pragma once

#include "cluster/workers.h"
#include "gpu/session/gpu_session.h"
#include "headrace/results.h"
#include "io/file_table.h"
#include "io/locate/discovery.h"
#include "job/job_files.h"
#include "model/model.h"
#include "runtime/errors.h"
#include "scan/dataset.h"
#include "store/file_store.h"
#include "train/executor.h"

namespace headrace {

/// The memory that a job on an ordinary table needs above the baseline. Errors advise it before the table is known.
inline constexpr uint64_t kOrdinaryJobBytes = uint64_t{176} << 20;

/// Returns the cache folder: --cache-dir, else $HEADRACE_CACHE_DIR, else `headrace` in the user's cache folder.
[[nodiscard]] Path cache_dir_of(const RunOptions& options);

/// The options of a job that are sent to a cluster's workers.
struct WorkerOptions {
  RunOptions run;
  bool is_remote = false;  ///< Whether the job reads or writes URLs.

  void fields(auto& archive) {
    archive(run.memory, run.threads, run.cache_dir, run.cache_size, run.no_cache, run.device, run.gpu_memory,
            is_remote);
  }
};

/// Throws a usage Error if the options name a cluster.
void refuse_cluster(const RunOptions& options, const std::string& command, const std::string& remedy);

/// The resources of one running command: its context, its cache, and any GPU or cluster.
struct Job {
  /// `named` must list every file that the job will write. `options` must outlive the job.
  Job(const RunOptions& options, const Observer& observer, const JobFiles& named, bool uses_cache = true,
      std::unique_ptr<Cluster> on = nullptr);
  /// Connects to the cluster that the options name. Returns null if they name none.
  [[nodiscard]] static std::unique_ptr<Cluster> cluster_of(const RunOptions& options);

  /// Reads and splits a table, on this machine or on the job's cluster. `marks` are used only on this machine.
  [[nodiscard]] std::unique_ptr<Executor> open_rows(const Table& table, SplitRule rule, const RowMarks& marks);
  /// Ends the profile, saves any trace, and returns the report of the run.
  [[nodiscard]] RunReport report() const;
  [[nodiscard]] CacheReport cache_report(const std::vector<const Dataset*>& datasets) const;

  const std::unique_ptr<Cluster> cluster;
  const InMemory& in_memory;
  const uint64_t memory;
  Context context;
  GpuSession gpu_session;
  Store store;
  FileStore files;
  NamedTables named_tables;
  std::optional<Workers> workers;
  const std::string trace;
  Reservation trace_memory;
};

}  // namespace headrace
