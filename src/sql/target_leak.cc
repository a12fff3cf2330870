#include "sql/target_leak.h"

#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

using Names = std::set<std::string>;

bool refers_to(const Json& tree, const Names& names) {
  return std::ranges::any_of(column_references(tree), [&](const std::string& name) { return names.contains(name); });
}

bool sees_only_earlier_rows(const Json& call) {
  const bool ascends = has(call, "orders") && text_of(call["orders"][0], "type") != "DESCENDING";
  return ascends && (text_of(call, "type") == "WINDOW_LAG" || text_of(call, "end").starts_with("EXPR_PRECEDING"));
}

std::string name_for_warning(Database& database, const Json& call) {
  try {
    return generated_name(database, call);
  } catch (const Unprintable&) {
    return text_of(call, "function_name");
  }
}

/// The names that the target is made from, with the expressions that define it, and then those that copy any of them.
std::pair<Names, std::set<const Json*>> trace(const ParsedQuery& query, const Functions& functions,
                                              const std::string& target) {
  Names names{lower(target)};
  std::set<const Json*> definitions;
  const auto until_settled = [&](const auto& visit) {
    for (size_t known = 0; std::exchange(known, names.size()) < names.size();) {
      for (const auto& [node, scope] : query.selects()) {
        for (const Json& item : (*node)["select_list"]) {
          if (!text_of(item, "alias").empty()) visit(item, lower(text_of(item, "alias")));
        }
      }
    }
  };
  until_settled([&](const Json& item, const std::string& alias) {
    if (!names.contains(alias)) return;
    definitions.insert(&item);
    walk(item, [&](const Json& part) {  // What a window is partitioned or ordered by is not what it is made from.
      const bool is_window = text_of(part, "class") == "WINDOW";
      if (is_window || text_of(part, "class") == "COLUMN_REF")
        names.merge(column_references(is_window ? part.value("children", Json()) : part));
      return !is_window && !part.contains("node");
    });
  });
  until_settled([&](const Json& item, const std::string& alias) {
    if (refers_to(item, names) && !any_part(item, [&](const Json& part) { return functions.spans_rows(part); }))
      names.insert(alias);
  });
  return {names, definitions};
}

}  // namespace

void warn_of_target_leaks(Context& context, Database& database, const Functions& functions, const ParsedQuery& query,
                          const std::string& target, bool by_time) {
  const auto [names, definitions] = trace(query, functions, target);
  std::vector<std::string> leaks;
  for (const auto& [node, scope] : query.selects()) {
    // Counting only the rows that have some label gives it away as well.
    const bool filters_by_target = node != &query.tree() && any_part((*node)["where_clause"], [&](const Json& part) {
                                     return text_of(part, "class") == "COMPARISON" && refers_to(part, names);
                                   });
    walk((*node)["select_list"], [&](const Json& part) {
      if (definitions.contains(&part) || part.contains("node")) return false;
      if (!functions.spans_rows(part) || !(refers_to(part, names) || filters_by_target)) return true;
      if (!(by_time && sees_only_earlier_rows(part))) leaks.push_back(name_for_warning(database, part));
      return false;
    });
  }
  if (leaks.empty()) return;
  context.warn(
      "target_leak",
      formatted("the query computes {} from the target {} across rows, before the split. Test rows' labels then "
                "reach the features, and the scores are too good. Compute it from earlier data alone, or drop it.",
                quote_list(leaks, 3), quote(target)));
}

}  // namespace headrace::sql
