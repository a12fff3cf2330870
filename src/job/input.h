#pragma once

#include "job/bad_rows.h"
#include "sql/query.h"

namespace headrace {

struct InputRequest {
  std::vector<std::string> data;
  QueryOptions query;
  std::string test_where;
  ReadOptions read;
  ColumnRequest columns;
  TableUse use = TableUse::kCached;
  std::string target;
  std::vector<std::string> held_out;  ///< Files that are no part of `data`, even if it names them.
  std::string
      model_target;  ///< In place of `target`, where a model is given: a query's rows are ordered as for training.
};

/// Reads an @FILE. DATA, if there is any, becomes the table `data`.
[[nodiscard]] sql::QueryRequest query_request(const Job& job, const std::vector<std::string>& data,
                                              const QueryOptions& query, const ReadOptions& read);

/// A query's result is Parquet, so only the options that say how values are written still apply to it.
[[nodiscard]] ReadOptions options_for_result(const ReadOptions& read);

[[nodiscard]] Error no_rows_from_query();

/// The rows that a command works on: files or a query's result, with what the conditions say of each.
class Input {
 public:
  Input(Job& job, InputRequest request);

  [[nodiscard]] FileTable& table() { return table_.value(); }
  [[nodiscard]] const FileTable& table() const { return table_.value(); }
  /// The files of DATA, where a query has read those here. Otherwise `table`.
  [[nodiscard]] const FileTable& data_table() const {
    const FileTable* data = query_ ? query_->find_table("data") : nullptr;
    return data != nullptr ? *data : table();
  }
  /// On a cluster, the workers have them instead.
  [[nodiscard]] const RowMarks& marks() const { return marks_; }
  /// Empty without a query.
  [[nodiscard]] const std::string& query_text() const { return query_text_; }
  [[nodiscard]] std::optional<QueryReport> query_report() const;
  /// The column, if --test-where takes the rows at or above some value of one. Otherwise "".
  [[nodiscard]] const std::string& lower_bound_column() const { return lower_bound_column_; }
  /// One of a query's files in which SQL has taken the column's NA or N/A for a null, as far as its first rows show.
  [[nodiscard]] std::optional<std::string> file_with_label_like_nulls(const std::string& column) const;
  /// Throws if the query is sure to leak the target, and warns if it may. It fills in the check's features.
  void check_query_for_leaks(Context& context, sql::LeakCheck check, const std::vector<std::string>& dropped);
  /// The decimal mark and the order of dates that the files, or a query's tables, show.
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
  // On a cluster, these stand for `query_`.
  std::optional<QueryReport> cluster_query_;
  std::pair<std::string, uint64_t> cluster_bad_rows_;
};

}  // namespace headrace
