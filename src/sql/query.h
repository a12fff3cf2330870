#pragma once

#include "headrace/results.h"
#include "io/file_table.h"
#include "io/locate/discovery.h"
#include "sql/database.h"
#include "sql/target_leak.h"

namespace headrace::sql {

struct QueryRequest {
  enum class Use : uint8_t {
    kModel,  ///< The rows get an order that follows from the data alone.
    kParquet,
    kText,
    kPrinted,  ///< Every column is text.
  };

  std::string text;
  std::string what;  ///< What to call the text in an error.
  std::map<std::string, std::vector<std::string>> tables;
  ReadOptions read;
  Use use = Use::kModel;
  bool is_one_result = false;         ///< It is never run file by file.
  std::string target;                 ///< Of the model that the rows are for, if it has one.
  std::vector<std::string> held_out;  ///< Files that are no part of the table `data`.
  NamedTables named_tables;
};

/// A query over tables, whose result is cached under its parse tree and the contents of all that it reads.
class Query {
 public:
  /// Opens the tables, and throws if the query is not valid on them.
  Query(Context& context, Store& store, FileStore& files, Database& database, QueryRequest request);
  ~Query();

  [[nodiscard]] const std::vector<ResultColumn>& columns() const;
  [[nodiscard]] const QueryReport& report() const;
  /// Each table that it reads, with the partitions that have skipped rows, by file.
  [[nodiscard]] std::vector<std::pair<const FileTable*, std::map<size_t, std::set<size_t>>>> tables() const;
  /// Null if it reads no table of that name, which is in lower case.
  [[nodiscard]] const FileTable* find_table(const std::string& name) const;
  /// As `check_target_leaks` does, with its tables to tell whether an order has ties.
  void check_leaks(const LeakCheck& check);

  /// If it only picks columns or first rows, and so is as quick to run as to read back: SQL that gives its rows.
  [[nodiscard]] std::optional<std::string> as_plain_scan();
  /// Throws if a file that it reads has changed since it was opened.
  void check_unchanged() const;
  /// Runs whatever the cache lacks. Returns the result as Parquet files, in order.
  [[nodiscard]] std::vector<Source> run();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace::sql
