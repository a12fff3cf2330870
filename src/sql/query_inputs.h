// The tables and files that a query reads, and the fingerprints by which its result is cached.
#pragma once

#include <list>

#include "sql/parsed_query.h"
#include "sql/query.h"
#include "sql/table_view.h"

namespace headrace::sql {

/// A table that a query reads, and its view in the database.
struct NamedTable {
  NamedTable(Context& context, Store& store, FileStore& files, std::string view_name, std::vector<Source> sources,
             const ReadOptions& options);

  /// Defines the view over the `chosen` files, with the columns and types of the whole table.
  void define(Database& database, std::span<const size_t> chosen, bool numbered = false);
  [[nodiscard]] uint64_t bytes() const;

  const std::string name;
  FileTable table;
  TableView view;
  std::vector<size_t> shown;  ///< The files that the view now covers.
  std::vector<ResultColumn> columns;
};

/// Everything that a query reads.
class QueryInputs {
 public:
  /// Defines each table's view over all of its files.
  QueryInputs(Context& context, Store& store, FileStore& files, Database& database, const QueryRequest& request,
              const ParsedQuery& query);

  [[nodiscard]] std::list<NamedTable>& tables() { return tables_; }
  [[nodiscard]] const std::list<NamedTable>& tables() const { return tables_; }
  /// Whether some input cannot be fingerprinted.
  [[nodiscard]] bool is_untracked() const { return is_untracked_; }

  // These three functions leave out the table `except`, which may be null.
  [[nodiscard]] Digest digest(const NamedTable* except) const;
  [[nodiscard]] uint64_t bytes(const NamedTable* except) const;
  /// Returns a line such as "planes.csv: contents changed" for each file that differs from the last run.
  [[nodiscard]] std::vector<std::string> changes(const NamedTable* except) const;

  void check_unchanged() const;
  /// Records the files' fingerprints for the next run.
  void remember();

 private:
  void add_files(Database& database, const std::string& pattern);

  Context& context_;
  Store& store_;
  const bool sees_file_times_;
  std::list<NamedTable> tables_;
  /// The files that DuckDB reads by itself, through read_csv and the like.
  std::vector<std::pair<Source, Freshness>> files_;
  bool is_untracked_ = false;
};

}  // namespace headrace::sql
