// Diagnostics for a query's joins: match rates, duplicate keys and skew.
#pragma once

#include "headrace/results.h"
#include "sql/parsed_query.h"

namespace headrace::sql {

/// A JoinReport that can be cached, and summed over the files of a table.
struct JoinCounts : JoinReport {
  uint64_t index = 0;  ///< The join's index among those of the query.
  uint64_t right_rows = 0;

  /// Adds the counts of the same join for other rows of its left side.
  void merge(const JoinCounts& other);
  /// Whether the join gives several times the rows of either side.
  [[nodiscard]] bool explodes() const { return added_rows > 4 * std::max(rows, right_rows); }
  void fields(auto& archive) {
    archive(table, kind, keys, rows, matched_rows, duplicate_keys, added_rows, skewed_keys, estimated, index,
            right_rows);
  }
};

/// Warns if the join multiplies rows or matches few of them.
void warn_of_join(Context& context, const JoinCounts& join);

/// Measures a query's joins by counting the keys on each side, which stays fast even if a join explodes.
class JoinMeter {
 public:
  /// If `table` is very large, defines `view` as a sample of it and returns the number of rows that each sampled row
  /// stands for. Otherwise returns 1.
  using Sampler = std::function<double(const std::string& table, const std::string& view)>;

  /// The views of the query's tables must already be defined. Joins that refer to an outer query are not measured.
  JoinMeter(Database& database, const ParsedQuery& query);

  /// Measures the joins on the current views. Calls `measured` with each join before it starts on the next.
  [[nodiscard]] std::vector<JoinCounts> measure(const Sampler& sample,
                                                const std::function<void(const JoinCounts&)>& measured);

 private:
  /// The pieces of SQL from which the counting query for one join is built.
  struct Plan {
    JoinCounts join;
    std::string with;
    std::string left;
    std::string right;
    std::string first_table;   ///< The leftmost table, or "" if that is a subquery or a CTE.
    std::string sampled_left;  ///< The left side, with a sample in place of `first_table`.
    std::vector<std::string> left_keys;
    std::vector<std::string> right_keys;
    std::vector<std::string> equalities;
    std::vector<std::string> left_filters{"true"};
    std::vector<std::string> right_filters{"true"};
    /// The whole ON clause if it tests more than the equality of keys. In that case only matches are counted.
    std::string condition;
  };

  void plan(const Json& source, const Json& select, const std::string& with);
  void plan_keys(const Json& source, const Json& select, Plan& plan);
  [[nodiscard]] bool binds(const Plan& plan, const std::string& expression, const std::string& side);
  void count(const Plan& plan, bool is_sampled, JoinCounts& join);

  Database& database_;
  const ParsedQuery& query_;
  std::vector<Plan> plans_;
};

}  // namespace headrace::sql
