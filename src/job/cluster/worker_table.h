#pragma once

#include "job/cluster/table_description.h"
#include "job/job.h"

namespace headrace {

/// The Parquet bytes of the parts of distributed tables that came with a task, by name.
using LentParts = std::map<std::string, ByteView>;

/// A worker's side of a table that the driver has described.
class WorkerTable {
 public:
  WorkerTable(Job& job, ByteView description);

  /// Probes the files that have these indices among the description's sources.
  [[nodiscard]] ProbeResult probe(std::span<const uint64_t> sources, const LentParts& parts);

  // These need the description's probes.
  [[nodiscard]] FileTable& table();
  [[nodiscard]] const RowMarks& marks() const { return marks_; }
  /// Makes some of the table's files readable, and marks their rows. Throws if a file has changed since it was probed.
  void make_ready(const std::set<size_t>& files, const LentParts& parts);

 private:
  /// Returns a readable file. It first writes a lent part or runs the query, and adds the query's counts to `result`,
  /// unless that is null.
  [[nodiscard]] Source obtain(size_t source, const LentParts& parts, ProbeResult* result);
  [[nodiscard]] Source run_query(size_t source, Source input, ProbeResult* result);
  void check_same(size_t source, Source& file);

  Job& job_;
  const TableDescription about_;
  const std::vector<Source> originals_;
  const std::vector<Source> stand_ins_;
  std::optional<FileTable> table_;
  std::map<std::string, size_t> places_;  ///< The index of each source, by its placeholder's name.
  std::set<size_t> ready_;
  RowMarks marks_;
};

}  // namespace headrace
