#pragma once

#include "io/output/csv_text.h"
#include "io/output/destination.h"
#include "job/job.h"

namespace headrace {

/// The side file of --bad-rows skip: each skipped record, with its file, line and problem. It is made only if there is
/// one.
class BadRowsFile {
 public:
  /// Unless `options` name a file, it goes beside `output`.
  BadRowsFile(Context& context, const ReadOptions& options, const std::string& output);
  /// It writes nothing. For a cluster's worker, it `collects` the `lines`.
  explicit BadRowsFile(Context& context, bool collects = true) : context_(context), collects_(collects) {}

  /// A line of the file. Thread-safe.
  [[nodiscard]] std::string line(const std::string& file, const BadRow& row) const;
  void append(std::string_view lines, uint64_t count);
  /// The cache keeps only a count of bad rows, so this reads the partitions that have any once more.
  void append_from(const FileTable& table, const std::map<size_t, std::set<size_t>>& partitions_by_file);
  /// Also warns.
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
