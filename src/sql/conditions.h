#pragma once

#include "io/file_table.h"
#include "scan/row_marks.h"
#include "sql/database.h"

namespace headrace::sql {

/// --where and --test-where. They mark rows instead of copying them, so that a new condition decodes nothing.
class Conditions {
 public:
  /// Either may be empty. Throws a usage Error unless each is a condition on one row.
  Conditions(Database& database, const std::string& where, const std::string& test_where);
  ~Conditions();

  /// Removes the files that --where rules out by their `key=value` folders alone, unless they have such a column
  /// themselves. Throws if none is left.
  void prune(Context& context, Store& store, std::vector<Source>& sources, const ReadOptions& options);
  /// The names that `mark` will look for, in lower case.
  [[nodiscard]] std::set<std::string> columns() const;
  /// The column, if --test-where takes the rows at or above some value of one. Otherwise "".
  [[nodiscard]] std::string rising_column() const;
  /// Marks the rows of `files` or, if there are none, of all. Stops the database when it is done.
  void mark(Context& context, FileStore& store, const FileTable& table, RowMarks& marks,
            std::vector<size_t> files = {});

 private:
  struct Trees;

  Database& database_;
  std::unique_ptr<Trees> trees_;
};

}  // namespace headrace::sql
