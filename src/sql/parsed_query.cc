#include "sql/parsed_query.h"

#include <ranges>

#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

/// Appends the text of a constant, or of a list of constants. Returns false for anything else.
bool constant_texts(const Json& expression, std::set<std::string>& texts) {
  if (text_of(expression, "function_name") == "list_value" || text_of(expression, "type") == "ARRAY_CONSTRUCTOR")
    return std::ranges::all_of(expression["children"], [&](const Json& item) { return constant_texts(item, texts); });
  if (text_of(expression, "class") != "CONSTANT" || text_of(expression["value"], "value").empty()) return false;
  texts.insert(text_of(expression["value"], "value"));
  return true;
}

/// Whether `tree` uses `name` in a position where it could be the name of a table.
bool may_name_table(const Json& tree, const std::string& name) {
  return any_part(tree, [&](const Json& part) {
    const bool is_column = text_of(part, "class") == "COLUMN_REF";
    return (is_column && lower(part["column_names"][0].get<std::string>()) == name) || dot_call_column(part) == name ||
           lower(text_of(part, "relation_name")) == name || lower(text_of(part, "table")) == name ||
           lower(text_of(part, "catalog")) == name;
  });
}

}  // namespace

Functions::Functions(Database& database)
    : version_(database.value("SELECT version()")),
      // The functions listed here are macros, which the catalog does not classify.
      aggregates_{"geomean",          "geometric_mean",    "weighted_avg",        "wavg",
                  "json_group_array", "json_group_object", "json_group_structure"},
      volatile_{"ago", "pg_conf_load_time", "pg_postmaster_start_time", "getenv"} {
  for (const Database::Row& row :
       database.rows("SELECT DISTINCT function_name, function_type FROM duckdb_functions() "
                     "WHERE function_type = 'aggregate' OR (stability <> 'CONSISTENT' AND function_name <> 'error')")) {
    std::set<std::string>& names = row[1] == "aggregate" ? aggregates_ : volatile_;
    names.insert(row[0].value());
  }
}

bool Functions::spans_rows(const Json& expression) const {
  return text_of(expression, "class") == "WINDOW" || aggregates_.contains(lower(text_of(expression, "function_name")));
}

bool Functions::is_volatile(const Json& expression) const {
  if (text_of(expression, "class") == "COLUMN_REF") {
    static const std::set<std::string> kKeywords{"current_date", "current_time", "current_timestamp", "localtime",
                                                 "localtimestamp"};
    return kKeywords.contains(lower(expression["column_names"][0].get<std::string>()));
  }
  const std::string name = lower(text_of(expression, "function_name"));
  return volatile_.contains(name) || name.starts_with("current_") ||
         (name == "age" && expression["children"].size() < 2);
}

ParsedQuery::ParsedQuery(Database& database, const Functions& functions, const std::string& text,
                         const std::string& what)
    : functions_(functions),
      text_(has_no_tree(database, text, what) ? select_all(text) : text),
      tree_(parse_query(database, text_, what)) {
  resolve(tree_, {});
  if (text_ != text) {
    // The query has no parse tree, so any of its string literals may name a file that it reads.
    for (const std::string& piece : split(text, '\'')) unquoted_files_.insert(piece);
  }
  // DuckDB names a file in FROM after its stem, so the view that replaces the file needs that stem as an alias.
  std::string named_stem;
  walk(tree_, [&](Json& part) {
    const std::string name = table_of(part).empty() ? "" : text_of(part, "table_name");
    const std::string file = Path(name).filename();
    if (name.find('.') == std::string::npos || file.empty() || !text_of(part, "alias").empty()) return true;
    const std::string stem = file.substr(0, file.find('.', 1));
    part["alias"] = stem;
    if (may_name_table(tree_, lower(stem))) named_stem = stem;
    return true;
  });
  try {
    if (!named_stem.empty()) text_ = query_text(database, tree_);
  } catch (const Unprintable&) {
    throw Error(ErrorKind::kUsage, "bad_query", formatted("{}: a file in FROM needs a name here", what),
                formatted("Write AS {} after its path.", printable(identifier(named_stem))));
  }
}

void ParsedQuery::resolve(const Json& tree, Scope scope) {
  if (!tree.is_structured()) return;
  if (tree.contains("cte_map")) {
    for (const Json& cte : tree["cte_map"]["map"]) {
      const bool is_recursive = text_of(cte["value"]["query"]["node"], "type") == "RECURSIVE_CTE_NODE";
      if (is_recursive) scope.push_back(&cte);
      resolve(cte["value"], scope);
      if (!is_recursive) scope.push_back(&cte);
    }
  }
  const std::string type = text_of(tree, "type");
  if (text_of(tree, "class") == "PARAMETER")
    throw Error(ErrorKind::kUsage, "bad_query", "a query cannot have parameters such as ? or $1",
                "Write the value in its place.");
  if (type == "BASE_TABLE") note_table(tree, scope);
  if (type == "TABLE_FUNCTION") note_table_function(tree["function"]);
  if (type == "SHOW_REF" && !has(tree, "query")) reads_unknown_ = true;
  if (functions_.is_volatile(tree)) {
    volatility_ = formatted("it calls {}", tree.contains("function_name") ? text_of(tree, "function_name") + "()"
                                                                          : *column_references(tree).begin());
  }
  if (has(tree, "sample") && tree["sample"].value("seed", -1) < 0) volatility_ = "it samples without a seed";
  if (reads_unknown_ && volatility_.empty()) volatility_ = "what it reads cannot be told from its text";
  for (auto child = tree.begin(); child != tree.end(); ++child) {
    if (!tree.is_object() || child.key() != "cte_map") resolve(*child, scope);
  }
  if (type == "SELECT_NODE") selects_.emplace_back(&tree, scope);
}

void ParsedQuery::note_table(const Json& source, const Scope& scope) {
  const std::string name = text_of(source, "table_name");
  if (!text_of(source, "schema_name").empty()) {
    unquoted_files_.insert(text_of(source, "schema_name") + "." + name);
    reads_unknown_ = true;  // This may be an unquoted data.csv, or one of DuckDB's own views.
    return;
  }
  for (const Json* cte : scope | std::views::reverse) {
    if (lower(text_of(*cte, "key")) != lower(name)) continue;
    ctes_[&source] = &(*cte)["value"]["query"]["node"];
    return;
  }
  tables_.insert(name);
}

void ParsedQuery::note_table_function(const Json& call) {
  static const std::set<std::string> kPure{"range",      "generate_series", "unnest",   "repeat",
                                           "repeat_row", "json_each",       "json_tree"};
  const std::string name = lower(text_of(call, "function_name"));
  if (kPure.contains(name)) return;
  const bool reads_files = name.starts_with("read_") || name.starts_with("parquet_") || name == "sniff_csv";
  sees_file_times_ |= name == "read_text" || name == "read_blob";
  if (!reads_files || !has(call, "children") || !constant_texts(call["children"][0], files_)) reads_unknown_ = true;
}

std::string ParsedQuery::table_of(const Json& source) const {
  const bool is_table =
      text_of(source, "type") == "BASE_TABLE" && text_of(source, "schema_name").empty() && !ctes_.contains(&source);
  return is_table ? lower(text_of(source, "table_name")) : "";
}

int ParsedQuery::reads(const Json& tree, const std::string& table) const {
  int count = 0;
  walk(tree, [&](const Json& part) {
    count += table_of(part) == table ? 1 : 0;
    if (const auto cte = ctes_.find(&part); cte != ctes_.end()) {
      const auto [known, is_new] = cte_reads_.try_emplace({cte->second, table}, 0);
      if (is_new) known->second = reads(*cte->second, table);
      count += known->second;
    }
    return !part.contains("map");  // A CTE counts where it is used.
  });
  return std::min(count, 2);
}

std::string ParsedQuery::own_obstacle(const Json& node) const {
  if (text_of(node, "type") != "SELECT_NODE") return "it combines queries";
  const auto spans_rows = [&](const Json& part) { return functions_.spans_rows(part); };
  const auto is_window = [](const Json& part) { return text_of(part, "class") == "WINDOW"; };
  if (any_part(node["select_list"], is_window, /*within_scope=*/true) || has(node, "qualify"))
    return "it has a window function";
  // An aggregate in a subquery belongs to this node if it takes only this node's columns.
  if (has(node, "group_sets") || has(node, "having") || text_of(node, "aggregate_handling") != "STANDARD_HANDLING" ||
      any_part(node["select_list"], spans_rows) || any_part(node["modifiers"], spans_rows, true))
    return "it aggregates";
  if (find_modifier(node, "DISTINCT_MODIFIER") != nullptr) return "it has DISTINCT";
  return has(node, "sample") ? "it samples" : "";
}

std::string ParsedQuery::obstacle_in(const Json& tree, const std::string& table) const {
  const std::string type = text_of(tree, "type");
  if (tree.contains("modifiers")) {
    if (std::string obstacle = own_obstacle(tree); !obstacle.empty()) return obstacle;
    if (has(tree, "modifiers"))
      return text_of(tree["modifiers"].back(), "type") == "ORDER_MODIFIER" ? "it has ORDER BY" : "it has LIMIT";
    return obstacle_in(tree["from_table"], table);
  }
  if (has(tree, "sample")) return "it samples";
  if (table_of(tree) == table) return "";
  if (ctes_.contains(&tree)) return obstacle_in(*ctes_.at(&tree), table);
  if (type == "SUBQUERY") return obstacle_in(tree["subquery"]["node"], table);
  if (type != "JOIN") return formatted("it reads {} in a subquery or a pivot", quote(table));
  const bool is_left = reads(tree["left"], table) > 0;
  const std::string kind = text_of(tree, "join_type");
  const std::string ref_type = text_of(tree, "ref_type");
  const bool keeps_rows_apart = is_left ? kind == "INNER" || kind == "LEFT" || kind == "SEMI" || kind == "ANTI"
                                        : (kind == "INNER" || kind == "RIGHT") && ref_type != "ASOF";
  if (!keeps_rows_apart || ref_type == "POSITIONAL")
    return formatted("a join needs all rows of {} at once", quote(table));
  return obstacle_in(tree[is_left ? "left" : "right"], table);
}

std::string ParsedQuery::obstacle_to_rows(const std::string& table) const {
  if (reads(tree_, table) > 1) return formatted("it reads {} more than once", quote(table));
  return obstacle_in(tree_, table);
}

bool ParsedQuery::inherits_order(const Json& node) const {
  if (!own_obstacle(node).empty()) return false;
  const Json& source = node["from_table"];
  const Json* inner = cte_of(source);
  if (inner == nullptr && text_of(source, "type") == "SUBQUERY") inner = &source["subquery"]["node"];
  return inner != nullptr && (find_modifier(*inner, "ORDER_MODIFIER") != nullptr || inherits_order(*inner));
}

bool ParsedQuery::can_follow_rows(const std::string& table) const {
  if (text_of(tree_, "type") != "SELECT_NODE" || reads(tree_, table) != 1) return false;
  return !has(tree_, "modifiers") && !has(tree_, "group_sets") && !has(tree_, "sample") &&
         text_of(tree_, "aggregate_handling") == "STANDARD_HANDLING";
}

bool ParsedQuery::may_take_extremes_from_statistics() const {
  const auto is_extreme = [](const Json& part) {
    const std::string name = lower(text_of(part, "function_name"));
    return text_of(part, "class") == "FUNCTION" && (name == "min" || name == "max");
  };
  const auto has_ungrouped_extreme = [&](const Json& part) {
    return part.contains("select_list") && !has(part, "group_expressions") && any_part(part, is_extreme);
  };
  // SUMMARIZE and PIVOT expand into queries with min and max, and query() may contain anything.
  const auto may_hide_one = [](const Json& part) {
    return text_of(part, "type") == "SHOW_REF" || text_of(part, "type") == "PIVOT";
  };
  return reads_unknown_ || any_part(tree_, has_ungrouped_extreme) || any_part(tree_, may_hide_one);
}

bool ParsedQuery::is_plain_scan(const Json& node) const {
  if (!own_obstacle(node).empty() || find_modifier(node, "ORDER_MODIFIER") != nullptr) return false;
  // DuckDB runs a subquery, or a long IN list, as a join.
  const auto is_join = [](const Json& part) {
    return text_of(part, "class") == "SUBQUERY" ||
           (text_of(part, "type").ends_with("_IN") && part["children"].size() > 5);
  };
  if (any_part(node["select_list"], is_join) || any_part(node["where_clause"], is_join)) return false;
  const Json& source = node["from_table"];
  if (has(source, "sample")) return false;
  if (const auto cte = ctes_.find(&source); cte != ctes_.end()) {
    // DuckDB inlines a CTE that is used once. It materialises the others in parallel, in no fixed order.
    const bool is_inlined =
        std::ranges::count(ctes_ | std::views::values, cte->second) == 1 &&
        !any_part(tree_, [](const Json& part) { return text_of(part, "materialized") == "CTE_MATERIALIZE_ALWAYS"; });
    return is_inlined && is_plain_scan(*cte->second);
  }
  if (text_of(source, "type") == "SUBQUERY") return is_plain_scan(source["subquery"]["node"]);
  const std::string type = text_of(source, "type");
  return type == "BASE_TABLE" || type == "TABLE_FUNCTION" || type == "EMPTY" || type == "EXPRESSION_LIST";
}

}  // namespace headrace::sql
