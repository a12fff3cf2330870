#pragma once

#include "job/bad_rows.h"
#include "sql/query.h"

namespace headrace {

/// Says which rows and columns a command wants, and how to read them.
struct InputRequest {
  std::vector<std::string> data;
  QueryOptions query;
  std::string test_where;
  ReadOptions read;
  ColumnRequest columns;
  TableUse use = TableUse::kCached;
  std::string target;
  std::vector<std::string> held_out;  ///< Files to leave out, even if `data` names them.
  /// The target of a given model. It stands in for `target`, so that a query's rows are ordered as they were for
  /// training.
  std::string model_target;
  std::set<std::string> skipped_files;  ///< The names of files of `data` to leave out, where there is no query.
};

/// Builds the request for a query, and reads its text if that is an @FILE. Any DATA becomes the table `data`.
[[nodiscard]] sql::QueryRequest query_request(const Job& job, const std::vector<std::string>& data,
                                              const QueryOptions& query, const ReadOptions& read);

/// A query's result is Parquet, so only the options that say how values are written still apply to it.
[[nodiscard]] ReadOptions options_for_result(const ReadOptions& read);

[[nodiscard]] Error no_rows_from_query();

/// The rows that a command works on: files or a query's result, with the mark that the conditions give each row.
class Input {
 public:
  Input(Job& job, InputRequest request);

  [[nodiscard]] FileTable& table() { return table_.value(); }
  [[nodiscard]] const FileTable& table() const { return table_.value(); }
  /// Returns the files of DATA if a query has read them on this machine, and otherwise `table()`.
  [[nodiscard]] const FileTable& data_table() const {
    const FileTable* data = query_ ? query_->find_table("data") : nullptr;
    return data != nullptr ? *data : table();
  }
  /// On a cluster the marks are empty, since the workers hold them.
  [[nodiscard]] const RowMarks& marks() const { return marks_; }
  /// Returns the query, or "" if there is none.
  [[nodiscard]] const std::string& query_text() const { return query_text_; }
  [[nodiscard]] std::optional<QueryReport> query_report() const;
  /// Returns the column if --test-where is a lower bound on one column, and otherwise "".
  [[nodiscard]] const std::string& lower_bound_column() const { return lower_bound_column_; }
  /// Returns a file of the query whose first rows have NA or N/A in `column`, which SQL has read as null.
  [[nodiscard]] std::optional<std::string> file_with_label_like_nulls(const std::string& column) const;
  /// Throws if the query is sure to leak the target, and warns if it may. It fills in the check's features.
  void check_query_for_leaks(Context& context, sql::LeakCheck check, const std::vector<std::string>& dropped);
  /// Returns the decimal mark and the date order that were detected in the files, or in a query's tables.
  [[nodiscard]] ReadOptions::Learned conventions() const;
  /// Lists the rows that were skipped in a query's tables.
  void list_bad_rows(BadRowsFile& file) const;

 private:
  std::vector<Source> run_query(Job& job, InputRequest& request);

  sql::Database database_;
  std::optional<sql::Query> query_;
  std::optional<FileTable> table_;
  RowMarks marks_;
  std::string query_text_;
  std::string lower_bound_column_;
  // On a cluster, these take the place of `query_`.
  std::optional<QueryReport> cluster_query_;
  std::string cluster_bad_rows_;
  uint64_t cluster_bad_row_count_ = 0;
};

}  // namespace headrace
