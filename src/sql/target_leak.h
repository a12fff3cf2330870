// Detects target leakage in a query: features that are computed from the labels of other rows.
#pragma once

#include "sql/label_visibility.h"

namespace headrace::sql {

/// Describes how a model will use a query's rows. All names are in lower case.
struct LeakCheck {
  std::string target;
  std::set<std::string> features;  ///< The result's columns that are not dropped.
  std::string time;                ///< The column by which the rows are split, or else validated, if any.
  std::string key;                 ///< The column whose groups the split keeps together, if any.
  /// How the result's test rows are chosen.
  enum class TestRows : uint8_t { kNone, kLatest, kByCondition, kScattered };
  TestRows test_rows = TestRows::kNone;
  bool allows_leak = false;
};

/// Looks for features that the query computes across rows from the target, or from the columns that define the target.
/// Throws if a feature certainly sees labels of the row's own time or of test rows, and warns if it might.
void check_target_leaks(Context& context, Database& database, const Functions& functions, const ParsedQuery& query,
                        const LeakCheck& check, const Oracle& oracle);

}  // namespace headrace::sql
