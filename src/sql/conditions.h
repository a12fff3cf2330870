// Evaluates the SQL conditions of --where and --test-where on a table's files and rows.
#pragma once

#include "io/file_table.h"
#include "scan/row_marks.h"
#include "sql/database.h"

namespace headrace::sql {

/// The conditions mark rows instead of copying them, so a new condition can reuse the blocks in the cache.
class Conditions {
 public:
  /// Either condition may be empty. Throws a usage Error unless each can be evaluated on a single row.
  Conditions(Database& database, const std::string& where, const std::string& test_where);
  ~Conditions();

  /// Removes the files that --where rules out by their `key=value` folders alone. A file that has its own column
  /// named `key` is kept. Throws if no file is left.
  void prune(Context& context, Store& store, std::vector<Source>& sources, const ReadOptions& options);
  /// Returns the lower-case names of the columns that the conditions may refer to.
  [[nodiscard]] std::set<std::string> columns() const;
  /// Returns the column that --test-where bounds from below, such as `month` for `month >= 10`, or "" if there is none.
  [[nodiscard]] std::string lower_bound_column() const;
  /// Marks the rows of `files`, or of all files if that list is empty. Stops the database when it is done.
  void mark(Context& context, FileStore& store, const FileTable& table, RowMarks& marks,
            std::vector<size_t> files = {});

 private:
  struct Parsed;

  Database& database_;
  std::unique_ptr<Parsed> parsed_;
};

}  // namespace headrace::sql
