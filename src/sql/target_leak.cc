#include "sql/target_leak.h"

#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

using Names = std::set<std::string>;

bool refers_to(const Json& tree, const Names& names) {
  return std::ranges::any_of(column_references(tree), [&](const std::string& name) { return names.contains(name); });
}

std::string name_for_warning(Database& database, const Json& call) {
  try {
    return generated_name(database, call);
  } catch (const Unprintable&) {
    return text_of(call, "function_name");
  }
}

/// A feature that may leak.
struct Suspect {
  std::string name;
  std::string reason;  ///< Why it certainly leaks, or "" if that is not certain.
};

class LeakFinder {
 public:
  LeakFinder(Database& database, const Functions& functions, const ParsedQuery& query, const LeakCheck& check,
             const Oracle& oracle)
      : database_(database),
        functions_(functions),
        query_(query),
        check_(check),
        visibility_finder_(database, query, check.time, oracle) {
    trace_sources();
  }

  std::vector<Suspect> find() {
    std::vector<Suspect> suspects;
    for (const auto& [select, scope] : query_.selects()) {
      for (const Json& item : (*select)["select_list"]) {
        if (definitions_.contains(&item)) continue;
        std::optional<Suspect> suspect = examine(item, *select, scope);
        if (suspect && reaches_a_feature(item)) suspects.push_back(std::move(*suspect));
        // An outer window over this item counts as a window over the target.
        const std::string alias = lower(text_of(item, "alias"));
        if (suspect && !alias.empty()) sources_.insert(alias);
      }
    }
    return suspects;
  }

 private:
  [[nodiscard]] bool spans_rows(const Json& tree) const {
    return any_part(tree, [&](const Json& part) { return functions_.spans_rows(part); });
  }

  /// Visits each selected expression that has an alias, again and again until `names` stops growing.
  void until_settled(const Names& names, const auto& visit) const {
    size_t known = 0;
    while (known < names.size()) {
      known = names.size();
      for (const auto& [select, scope] : query_.selects()) {
        for (const Json& item : (*select)["select_list"]) {
          if (!text_of(item, "alias").empty()) visit(item, lower(text_of(item, "alias")));
        }
      }
    }
  }

  /// Adds the names of whatever is computed from `names` within a row.
  void add_copies(Names& names) const {
    until_settled(names, [&](const Json& item, const std::string& alias) {
      if (refers_to(item, names) && !spans_rows(item)) names.insert(alias);
    });
  }

  void trace_sources() {
    sources_ = {check_.target};
    until_settled(sources_, [&](const Json& item, const std::string& alias) {
      if (!sources_.contains(alias)) return;
      definitions_.insert(&item);
      are_sources_labels_ &= !spans_rows(item) && column_references(item).size() == 1;
      walk(item, [&](const Json& part) {  // A window's PARTITION BY and ORDER BY are not sources of its value.
        const bool is_window = text_of(part, "class") == "WINDOW";
        if (is_window || text_of(part, "class") == "COLUMN_REF")
          sources_.merge(column_references(is_window ? part.value("children", Json()) : part));
        return !is_window && !part.contains("node");
      });
    });
    add_copies(sources_);
  }

  /// Returns the alias of the outermost selected expression that contains `item`, which may be in a subquery.
  [[nodiscard]] std::string name_given_to(const Json& item) const {
    std::string alias;
    for (const auto& [select, scope] : query_.selects()) {
      for (const Json& outer : (*select)["select_list"]) {
        if (any_part(outer, [&](const Json& part) { return &part == &item; })) alias = text_of(outer, "alias");
      }
    }
    return alias;
  }

  [[nodiscard]] bool reaches_a_feature(const Json& item) const {
    const std::string alias = name_given_to(item);
    if (alias.empty()) return true;
    Names copies{lower(alias)};
    add_copies(copies);
    return std::ranges::any_of(copies, [&](const std::string& name) { return check_.features.contains(name); }) ||
           feeds_an_expression(copies);
  }

  /// Whether the result has an expression without a name of its own that is computed from `names`.
  [[nodiscard]] bool feeds_an_expression(const Names& names) const {
    return std::ranges::any_of(query_.tree().value("select_list", Json::array()), [&](const Json& item) {
      return text_of(item, "alias").empty() && text_of(item, "class") != "COLUMN_REF" && refers_to(item, names) &&
             !spans_rows(item);
    });
  }

  /// Returns what `call` leaks under the split, "" if it only might leak, or nothing if it is safe.
  [[nodiscard]] std::optional<std::string> objection(Visibility visibility, const Json& call) const {
    using TestRows = LeakCheck::TestRows;
    if (visibility == Visibility::kOwnTime) return "its own label, or those of its own time or later";
    if (visibility == Visibility::kTies) return "the labels of its own time, since the order has ties";
    if (visibility == Visibility::kUnknown || check_.test_rows == TestRows::kByCondition) return "";
    const bool stays_within_key = has(call, "partitions") && column_references(call["partitions"]).contains(check_.key);
    if (check_.test_rows == TestRows::kLatest && has(call, "orders")) {
      Names order = column_references(call["orders"]);
      add_copies(order);
      if (!order.contains(check_.time)) return "";  // A row that is earlier in this order may be later in time.
    }
    if (check_.test_rows != TestRows::kScattered || stays_within_key) return std::nullopt;
    const bool may_stay_within_key = !check_.key.empty() && text_of(call, "class") != "WINDOW";
    return may_stay_within_key ? "" : "the labels of test rows, since the rows are not split by time";
  }

  [[nodiscard]] std::optional<Suspect> examine(const Json& item, const Json& select,
                                               const ParsedQuery::Scope& scope) const {
    // An aggregate over rows that are filtered by their label also reveals the label.
    const bool filters_by_target = &select != &query_.tree() && any_part(select["where_clause"], [&](const Json& part) {
      return text_of(part, "class") == "COMPARISON" && refers_to(part, sources_);
    });
    std::optional<Suspect> suspect;
    bool uses_own_label = false;
    walk(item, [&](const Json& part) {
      if (part.contains("node")) return false;
      const bool is_label = text_of(part, "class") == "COLUMN_REF" && refers_to(part, sources_);
      const bool sums_labels = functions_.spans_rows(part) && (refers_to(part, sources_) || filters_by_target);
      uses_own_label |= is_label;
      if (!is_label && !sums_labels) return true;
      const Visibility visibility =
          is_label ? visibility_finder_.of_joined_column(part, select) : visibility_finder_.of(part, select, scope);
      if (is_label && (visibility == Visibility::kEarlier || !refers_to(part, {check_.target}))) return false;
      const std::optional<std::string> reason = objection(visibility, part);
      const bool is_sure = refers_to(part, {check_.target}) ||
                           (are_sources_labels_ && refers_to(part.value("children", Json()), sources_));
      if (reason && (!suspect || suspect->reason.empty()))
        suspect = {name_for_warning(database_, part), is_sure ? *reason : ""};
      return false;
    });
    // A running sum minus the row's own label covers only earlier rows.
    const bool may_cancel_out = uses_own_label && any_part(item, [](const Json& part) {
                                  return text_of(part, "end") == "CURRENT_ROW_ROWS" ||
                                         (has(part, "orders") && text_of(part, "end") == "CURRENT_ROW_RANGE");
                                });
    if (suspect && may_cancel_out) suspect->reason.clear();
    return suspect;
  }

  Database& database_;
  const Functions& functions_;
  const ParsedQuery& query_;
  const LeakCheck& check_;
  const VisibilityFinder visibility_finder_;
  Names sources_;                      ///< The target, what it is made from, and what is made from any of those.
  std::set<const Json*> definitions_;  ///< The expressions that make the target.
  bool are_sources_labels_ = true;     ///< Whether the target is computed from one column of its own row.
};

}  // namespace

void check_target_leaks(Context& context, Database& database, const Functions& functions, const ParsedQuery& query,
                        const LeakCheck& check, const Oracle& oracle) {
  std::vector<std::string> names;
  for (const Suspect& suspect : LeakFinder(database, functions, query, check, oracle).find()) {
    names.push_back(suspect.name);
    if (suspect.reason.empty() || check.allows_leak) continue;
    throw Error(ErrorKind::kUsage, "target_leak",
                formatted("the query's {} lets a row see {}, so the scores would be too good", quote(suspect.name),
                          suspect.reason),
                "Split by time, and use only strictly earlier rows, with RANGE ... PRECEDING or an ASOF join on >. Or "
                "pass its column to [--drop], or pass [--allow-leak=true]."_msg);
  }
  if (names.empty()) return;
  context.warn(
      "target_leak",
      formatted(
          "the query computes {} from the target {} across rows, before the split. If a row's own or later labels "
          "reach it, the scores are too good. Compute it from earlier data alone, or drop it.",
          quote_list(names, 3), quote(check.target)));
}

}  // namespace headrace::sql
