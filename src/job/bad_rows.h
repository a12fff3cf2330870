#pragma once

#include "io/output/csv_text.h"
#include "io/output/destination.h"
#include "job/job.h"

namespace headrace {

/// The side file of --bad-rows skip, which lists each skipped record with its file, line and problem. The file is
/// created only if a record is skipped.
class BadRowsFile {
 public:
  /// The file goes beside `output`, unless `options` name another location.
  BadRowsFile(Context& context, const ReadOptions& options, const std::string& output);
  /// Writes no file. If `collects` is set, it keeps the text in `lines()`, as a cluster's worker needs.
  explicit BadRowsFile(Context& context, bool collects = true) : context_(context), collects_(collects) {}

  /// Formats one line of the file. Thread-safe.
  [[nodiscard]] std::string line(const std::string& file, const BadRow& row) const;
  void append(std::string_view lines, uint64_t count);
  /// The cache keeps only a count of bad rows, so this reads the partitions that have any once more.
  void append_from(const FileTable& table, const std::map<size_t, std::set<size_t>>& partitions_by_file);
  /// Completes the file and warns about it, if any row was skipped.
  void commit();

  [[nodiscard]] const std::string& lines() const { return lines_; }
  [[nodiscard]] uint64_t count() const { return count_; }

 private:
  Context& context_;
  const bool collects_ = false;
  const std::string location_;
  const CsvText csv_{',', false};
  std::optional<Destination> destination_;
  std::string lines_;
  uint64_t count_ = 0;
};

}  // namespace headrace
