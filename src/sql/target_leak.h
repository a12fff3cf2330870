#pragma once

#include "sql/label_sight.h"

namespace headrace::sql {

/// What a query's rows are used for. Names are in lower case.
struct LeakCheck {
  std::string target;
  std::set<std::string> features;  ///< The result's columns that are not dropped.
  std::string time;                ///< The column by which the rows are split, or else validated, if any.
  std::string key;
  /// How the result's test rows are chosen.
  enum class TestRows : uint8_t { kNone, kLatest, kByCondition, kScattered };
  TestRows test_rows = TestRows::kNone;
  bool allows_leak = false;
};

/// Looks for features that a query computes from the target, or what that is made from, across rows. Throws if one is
/// sure to let a row see the labels of its own time or of other sides of the split, and warns if one may.
void check_target_leaks(Context& context, Database& database, const Functions& functions, const ParsedQuery& query,
                        const LeakCheck& check, const Oracle& oracle);

}  // namespace headrace::sql
