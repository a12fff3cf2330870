#include "sql/syntax.h"

#include "base/text.h"

namespace headrace::sql {
namespace {

Json parse_all(Database& database, const std::string& text, const std::string& what) {
  for (size_t at = 0, size = 0; at < text.size(); at += size) {
    size = utf8_length(std::string_view(text).substr(at));
    if (size == 0 || text[at] == '\0')
      throw Error(ErrorKind::kUsage, "bad_query", formatted("{} is not UTF-8 text", what), "Save it as UTF-8.");
  }
  std::string answer = database.value(formatted("SELECT json_serialize_sql({})", literal(text)));
  // DuckDB writes Infinity, which is not valid JSON.
  for (const char* sign : {"", "-"}) {
    const std::string number = formatted(R"("value":{}Infinity}})", sign);
    for (size_t at = answer.find(number); at != std::string::npos; at = answer.find(number, at))
      answer.replace(at, number.size(), formatted(R"("value":"{}inf"}})", sign));
  }
  Json tree = Json::parse(answer);
  walk(tree, [](Json& part) {
    part.erase("query_location");
    return true;
  });
  return tree;
}

}  // namespace

Json parse_query(Database& database, const std::string& text, const std::string& what) {
  const Json tree = parse_all(database, text, what);
  if (text_of(tree, "error_type") == "parser") {
    std::string place;
    if (const std::string position = text_of(tree, "position"); !position.empty()) {
      const std::string before = text.substr(0, std::stoul(position));
      place =
          formatted(", line {}, column {}", std::ranges::count(before, '\n') + 1, before.size() - before.rfind('\n'));
    }
    throw Error(
        ErrorKind::kUsage, "bad_query", formatted("{}{}: {}", what, place, printable(text_of(tree, "error_message"))),
        lower(text).ends_with(".sql") ? formatted("For a query in a file, write @{}.", printable(text))
                                      : "The dialect is DuckDB's. Text takes 'single' quotes, and names \"double\".");
  }
  if (!has(tree, "statements") || tree["statements"].size() != 1) {
    throw Error(
        ErrorKind::kUsage, "bad_query", formatted("{} must be one SELECT statement", what),
        "Put earlier steps in a WITH clause, and give a PIVOT its values with IN (...). To write a file, pass [-o]."_msg);
  }
  return tree["statements"][0]["node"];
}

bool has_no_tree(Database& database, const std::string& text, const std::string& what) {
  return lower(text).find("pivot") != std::string::npos &&
         text_of(parse_all(database, text, what), "error_type") == "serialization";
}

std::string select_all(const std::string& text) { return formatted("SELECT * FROM query({})", literal(text)); }

Json parse_expression(Database& database, const std::string& text, const std::string& what) {
  const Json tree = parse_all(database, "SELECT 1 WHERE " + text, what);
  if (has(tree, "statements") && tree["statements"].size() == 1) {
    const Json& node = tree["statements"][0]["node"];
    const auto is_given = [&](const char* key) { return has(node, key); };
    if (is_given("where_clause") &&
        std::ranges::none_of(std::array{"modifiers", "group_sets", "having", "qualify", "sample"}, is_given))
      return node["where_clause"];
  }
  const std::string problem =
      text_of(tree, "error_type") == "parser" ? text_of(tree, "error_message") : "it goes on after its end";
  throw Error(ErrorKind::kUsage, "bad_query",
              formatted("{}: {} is not a condition: {}", what, quote(text), printable(problem)),
              "Write it as after WHERE in SQL, such as \"day >= '2026-01-01' AND country = 'NO'\".");
}

std::string text_of(const Json& tree, const char* key) {
  const auto found = tree.find(key);
  return found != tree.end() && found->is_string() ? found->get<std::string>() : "";
}

bool has(const Json& tree, const char* key) { return tree.contains(key) && !tree[key].empty(); }

bool any_part(const Json& tree, const std::function<bool(const Json&)>& test, bool within_scope) {
  bool found = false;
  walk(tree, [&](const Json& part) {
    found = found || test(part);
    return !found && !(within_scope && part.contains("node"));
  });
  return found;
}

std::vector<Json> conjuncts(const Json& condition) {
  if (condition.is_null()) return {};
  if (text_of(condition, "type") != "CONJUNCTION_AND") return std::vector<Json>(1, condition);
  std::vector<Json> all;
  for (const Json& child : condition["children"]) std::ranges::move(conjuncts(child), std::back_inserter(all));
  return all;
}

std::string dot_call_column(const Json& expression) {
  const std::string name = expression.contains("function_name") ? lower(text_of(expression, "schema")) : "";
  return name == "main" ? "" : name;
}

std::set<std::string> column_references(const Json& tree) {
  std::set<std::string> names;
  walk(tree, [&](const Json& part) {
    if (text_of(part, "class") == "COLUMN_REF") names.insert(lower(part["column_names"].back().get<std::string>()));
    if (!dot_call_column(part).empty()) names.insert(dot_call_column(part));
    return true;
  });
  return names;
}

const Json* find_modifier(const Json& node, std::string_view type) {
  for (const Json& modifier : node["modifiers"]) {
    if (text_of(modifier, "type") == type) return &modifier;
  }
  return nullptr;
}

}  // namespace headrace::sql
