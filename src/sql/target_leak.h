#pragma once

#include "sql/parsed_query.h"

namespace headrace::sql {

/// Warns if a query feeds the target, or what that is made from, into an aggregate or a window other than the target's
/// own. If the split is `by_time`, a window over earlier rows alone is sound.
void warn_of_target_leaks(Context& context, Database& database, const Functions& functions, const ParsedQuery& query,
                          const std::string& target, bool by_time);

}  // namespace headrace::sql
