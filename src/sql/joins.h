#pragma once

#include "headrace/results.h"
#include "sql/parsed_query.h"

namespace headrace::sql {

/// A JoinReport that can be cached, and summed over the files of a table.
struct JoinCounts : JoinReport {
  uint64_t index = 0;  ///< Among the query's joins.
  uint64_t right_rows = 0;

  /// The other is of the same join, for other rows of the left side.
  void merge(const JoinCounts& other);
  /// Whether the join gives several times the rows of either side.
  [[nodiscard]] bool explodes() const { return added_rows > 4 * std::max(rows, right_rows); }
  void fields(auto& archive) {
    archive(table, kind, keys, rows, matched_rows, duplicate_keys, added_rows, skewed_keys, estimated, index,
            right_rows);
  }
};

void warn_of_join(Context& context, const JoinCounts& join);

/// Measures a query's joins by counting keys on both sides, which takes no longer if a join explodes.
class JoinMeter {
 public:
  /// Defines a view of some of a table's rows, if it has very many. Returns how many rows each of them stands for,
  /// or 1.
  using Sampler = std::function<double(const std::string& table, const std::string& view)>;

  /// The tables' views are defined. A join that refers to an outer query is left out.
  JoinMeter(Database& database, const ParsedQuery& query);

  /// Over the views as they are now. `measured` gets each join before the next is looked at.
  [[nodiscard]] std::vector<JoinCounts> measure(const Sampler& sample,
                                                const std::function<void(const JoinCounts&)>& measured);

 private:
  struct Plan {
    JoinCounts join;
    std::string with;
    std::string left;
    std::string right;
    std::string first_table;   ///< The table that the left side starts with, if it does with one.
    std::string sampled_left;  ///< The left side with a sample in that table's place.
    std::vector<std::string> left_keys;
    std::vector<std::string> right_keys;
    std::vector<std::string> equalities;
    std::vector<std::string> left_filters{"true"};
    std::vector<std::string> right_filters{"true"};
    /// The whole ON clause, if it asks for more than equal keys. Then only matches are counted.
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
