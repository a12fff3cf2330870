// A table as the driver describes it to a cluster's workers, each of which can then read any part of it.
#pragma once

#include "io/file_table.h"

namespace headrace {

/// One of the files that the user gave, or a part of a distributed table.
struct SourceNote {
  std::string name;
  std::string path;  ///< An absolute path, or empty for a part of a distributed table.
  std::string url;   ///< The URL through which a remote file's file system was reached.
  std::vector<PathValue> path_values;

  [[nodiscard]] bool is_lent() const { return path.empty(); }
  void fields(auto& archive) { archive(name, path, url, path_values); }
};

/// A query that runs on each file of its main table.
struct FileQuery {
  std::string text;
  std::string what;
  std::string main_table;
  std::map<std::string, std::vector<std::string>> other_tables;
  ReadOptions read;
  std::string order_target;  ///< As `target` in a QueryRequest.

  void fields(auto& archive) { archive(text, what, main_table, other_tables, read, order_target); }
};

struct TableDescription {
  std::vector<SourceNote> sources;
  std::optional<FileQuery> query;  ///< If there is one, the table's files are its results.
  ReadOptions read;
  ColumnRequest columns;
  TableUse use = TableUse::kCached;
  std::string where;
  std::string test_where;
  Probes probes;                     ///< Empty until the workers have probed the files.
  std::vector<std::string> changes;  ///< For each derived file, the reason why it had to be made.

  /// Returns placeholders for the table's files. Those that a worker has yet to make cannot be read.
  [[nodiscard]] std::vector<Source> stand_ins() const;
  void fields(auto& archive) { archive(sources, query, read, columns, use, where, test_where, probes, changes); }
};

/// The result of probing some of the files on a worker.
struct ProbeResult {
  Probes probes;
  std::vector<std::string> changes;
  // The remaining fields are only for a query.
  uint64_t rows = 0;
  uint64_t reused = 0;
  std::vector<JoinReport> joins;
  std::string bad_rows;
  uint64_t bad_row_count = 0;

  /// Adds the counts of the same joins for other files.
  void add_joins(const std::vector<JoinReport>& other);
  void fields(auto& archive) { archive(probes, changes, rows, reused, joins, bad_rows, bad_row_count); }
};

/// Returns the files that the notes name. A part of a distributed table gets only its name.
[[nodiscard]] std::vector<Source> sources_of(std::span<const SourceNote> notes);

}  // namespace headrace
