// Runs a user's SQL query over named tables, and caches its result.
#pragma once

#include "headrace/results.h"
#include "io/file_table.h"
#include "io/locate/discovery.h"
#include "sql/database.h"
#include "sql/target_leak.h"

namespace headrace::sql {

struct QueryRequest {
  /// What the result is for, which decides its column types and its row order.
  enum class Use : uint8_t {
    kModel,  ///< The rows get a repeatable order that depends on the data alone.
    kParquet,
    kText,
    kPrinted,  ///< Every column is text.
  };

  std::string text;
  std::string what;  ///< The name of the query in error messages.
  std::map<std::string, std::vector<std::string>> tables;
  ReadOptions read;
  Use use = Use::kModel;
  bool is_one_result = false;         ///< Forbids running the query on each file separately.
  std::string target;                 ///< The model's target column, if there is one.
  std::vector<std::string> held_out;  ///< Files to leave out of the table `data`.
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
  /// Returns each table that the query reads, with a map from each file to its partitions that have skipped rows.
  [[nodiscard]] std::vector<std::pair<const FileTable*, std::map<size_t, std::set<size_t>>>> tables() const;
  /// Returns the table with this lower-case name, or null if the query does not read it.
  [[nodiscard]] const FileTable* find_table(const std::string& name) const;
  /// Calls `check_target_leaks`, which may query the tables to see whether an order has ties.
  void check_leaks(const LeakCheck& check);

  /// If the query only picks columns or first rows, caching gains nothing, and this returns SQL to run directly.
  [[nodiscard]] std::optional<std::string> as_plain_scan();
  /// Throws if an input file has changed since it was opened.
  void check_unchanged() const;
  /// Computes the parts of the result that are not cached. Returns the whole result as Parquet files, in order.
  [[nodiscard]] std::vector<Source> run();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace::sql
