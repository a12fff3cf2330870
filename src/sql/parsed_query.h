// A parsed query, and the facts about it that decide how it is run and cached.
#pragma once

#include "sql/syntax.h"

namespace headrace::sql {

/// Classifies functions as aggregate or volatile, according to DuckDB's catalog.
class Functions {
 public:
  explicit Functions(Database& database);

  [[nodiscard]] const std::string& version() const { return version_; }
  /// Whether an expression combines rows, as an aggregate or over a window.
  [[nodiscard]] bool spans_rows(const Json& expression) const;
  /// Whether an expression can differ between two runs, as now() and random() do.
  [[nodiscard]] bool is_volatile(const Json& expression) const;

 private:
  std::string version_;
  std::set<std::string> aggregates_;
  std::set<std::string> volatile_;
};

/// A query's text and parse tree, with its references to tables, files and CTEs resolved.
class ParsedQuery {
 public:
  /// The CTEs that can be seen at some place in the tree, outermost first.
  using Scope = std::vector<const Json*>;

  ParsedQuery(Database& database, const Functions& functions, const std::string& text, const std::string& what);
  ParsedQuery(const ParsedQuery&) = delete;
  ParsedQuery& operator=(const ParsedQuery&) = delete;

  [[nodiscard]] const Json& tree() const { return tree_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  /// Returns the names after FROM or JOIN that are not CTEs, as the query spells them.
  [[nodiscard]] const std::set<std::string>& tables() const { return tables_; }
  /// Returns the paths and globs that the query passes to functions such as read_csv.
  [[nodiscard]] const std::set<std::string>& files() const { return files_; }
  /// Returns names such as an unquoted data.csv, which DuckDB reads as a file if that file exists.
  [[nodiscard]] const std::set<std::string>& unquoted_files() const { return unquoted_files_; }
  /// Whether the query may read something that neither `tables` nor `files` lists.
  [[nodiscard]] bool reads_unknown() const { return reads_unknown_; }
  /// Whether the query can see the modification times of `files`.
  [[nodiscard]] bool sees_file_times() const { return sees_file_times_; }
  /// Returns the reason why the result may never be reused, or "" if it may.
  [[nodiscard]] const std::string& volatility() const { return volatility_; }
  /// Returns each SELECT with its scope, inner ones first.
  [[nodiscard]] const std::vector<std::pair<const Json*, Scope>>& selects() const { return selects_; }

  /// Returns the lower-case name of `source` if it is one of `tables`, and "" otherwise.
  [[nodiscard]] std::string table_of(const Json& source) const;
  /// Returns how many times `tree` reads `table`, capped at 2.
  [[nodiscard]] int reads(const Json& tree, const std::string& table) const;
  /// Returns the node that defines `source` if it is a CTE, and null otherwise.
  [[nodiscard]] const Json* cte_of(const Json& source) const {
    return ctes_.contains(&source) ? ctes_.at(&source) : nullptr;
  }
  /// Returns why the query cannot run on each row of `table` separately, such as "it aggregates", or "" if it can.
  [[nodiscard]] std::string obstacle_to_rows(const std::string& table) const;
  /// Whether a column of `table` could be added to the select list without changing which rows the result has.
  [[nodiscard]] bool can_follow_rows(const std::string& table) const;
  /// Whether `node` passes on the rows of a subquery that has ORDER BY, in their order.
  [[nodiscard]] bool inherits_order(const Json& node) const;
  /// Whether `node` only scans, filters and projects, so that its row order does not depend on the thread count.
  [[nodiscard]] bool is_plain_scan(const Json& node) const;
  /// Whether the query has a min or max over a whole table, which DuckDB may answer from Parquet's statistics.
  [[nodiscard]] bool may_take_extremes_from_statistics() const;

 private:
  void resolve(const Json& tree, Scope scope);
  void note_table(const Json& source, const Scope& scope);
  void note_table_function(const Json& call);
  [[nodiscard]] std::string own_obstacle(const Json& node) const;
  [[nodiscard]] std::string obstacle_in(const Json& tree, const std::string& table) const;

  const Functions& functions_;
  std::string text_;
  Json tree_;
  std::map<const Json*, const Json*> ctes_;  ///< From a reference to the node that defines it.
  std::set<std::string> tables_;
  std::set<std::string> files_;
  std::set<std::string> unquoted_files_;
  bool reads_unknown_ = false;
  bool sees_file_times_ = false;
  std::string volatility_;
  std::vector<std::pair<const Json*, Scope>> selects_;
  mutable std::map<std::pair<const Json*, std::string>, int> cte_reads_;
};

}  // namespace headrace::sql
