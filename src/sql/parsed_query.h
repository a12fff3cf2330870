#pragma once

#include "sql/syntax.h"

namespace headrace::sql {

/// What DuckDB's catalog says of its functions.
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

/// A query, and what its parse tree tells of it.
class ParsedQuery {
 public:
  /// The CTEs that can be seen at some place in the tree, outermost first.
  using Scope = std::vector<const Json*>;

  ParsedQuery(Database& database, const Functions& functions, const std::string& text, const std::string& what);
  ParsedQuery(const ParsedQuery&) = delete;
  ParsedQuery& operator=(const ParsedQuery&) = delete;

  [[nodiscard]] const Json& tree() const { return tree_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  /// What stands after FROM or JOIN and is no CTE, as it is spelled.
  [[nodiscard]] const std::set<std::string>& tables() const { return tables_; }
  /// The paths and globs that it gives to functions such as read_csv.
  [[nodiscard]] const std::set<std::string>& files() const { return files_; }
  /// Names such as an unquoted data.csv, which DuckDB takes for a file if there is one.
  [[nodiscard]] const std::set<std::string>& unquoted_files() const { return unquoted_files_; }
  /// Whether it may read what the first two do not list.
  [[nodiscard]] bool reads_unknown() const { return reads_unknown_; }
  /// Whether it can see when one of `files` was last changed.
  [[nodiscard]] bool sees_file_times() const { return sees_file_times_; }
  /// Why its result may never be reused, or "".
  [[nodiscard]] const std::string& volatility() const { return volatility_; }
  /// Each SELECT, the inner ones first.
  [[nodiscard]] const std::vector<std::pair<const Json*, Scope>>& selects() const { return selects_; }

  /// The name, in lower case, if `source` is one of `tables`. Otherwise "".
  [[nodiscard]] std::string table_of(const Json& source) const;
  /// How often `tree` reads `table`, counted up to 2.
  [[nodiscard]] int reads(const Json& tree, const std::string& table) const;
  /// The node that defines `source`, if that is a CTE. Otherwise null.
  [[nodiscard]] const Json* cte_of(const Json& source) const {
    return ctes_.contains(&source) ? ctes_.at(&source) : nullptr;
  }
  /// What keeps each row of the result from following from one row of `table`, such as "it sorts". "" if nothing does.
  [[nodiscard]] std::string obstacle_to_rows(const std::string& table) const;
  /// Whether one more column, of `table`, would leave the result's rows as they are, if it binds.
  [[nodiscard]] bool can_follow_rows(const std::string& table) const;
  /// Whether `node` passes on the rows of a subquery that has ORDER BY, in their order.
  [[nodiscard]] bool inherits_order(const Json& node) const;
  /// Whether the rows of `node` come in an order that no thread count changes, since it only scans, filters and
  /// projects.
  [[nodiscard]] bool is_plain_scan(const Json& node) const;
  /// Whether it has a min or a max over a whole table, which DuckDB may answer from Parquet's statistics.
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
