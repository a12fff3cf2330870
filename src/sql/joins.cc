#include "sql/joins.h"

#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

constexpr const char* kSampleView = "headrace sample";
constexpr size_t kSkewedKeys = 3;

std::string name_of(const Json& source) {
  const std::string name = text_of(source, text_of(source, "table_name").empty() ? "alias" : "table_name");
  return name.empty() ? "a subquery" : name;
}

uint64_t number(const std::optional<std::string>& cell) { return std::stoull(cell.value_or("0")); }

}  // namespace

void JoinCounts::merge(const JoinCounts& other) {
  if (other.added_rows > added_rows) skewed_keys = other.skewed_keys;
  rows += other.rows;
  matched_rows += other.matched_rows;
  added_rows += other.added_rows;
  duplicate_keys = std::max(duplicate_keys, other.duplicate_keys);
  estimated |= other.estimated;
}

void warn_of_join(Context& context, const JoinCounts& join) {
  const std::string name =
      formatted("the join to {}{}", quote(join.table), join.keys.empty() ? "" : " on " + quote_list(join.keys));
  if (join.keys.empty() && join.explodes()) {
    context.warn("join_explosion",
                 formatted("{} has no equal keys, so it pairs each of {} with {}. If that is not meant, add ON.", name,
                           plural(join.rows, "row"), plural(join.right_rows, "other")));
  } else if (!join.keys.empty() && join.added_rows > 0) {
    std::vector<std::string> keys;
    for (const auto& [key, rows] : join.skewed_keys)
      keys.push_back(formatted("{} ({})", quote(key), plural(rows, "row")));
    context.warn(
        join.explodes() ? "join_explosion" : "join_duplicates",
        formatted("{} {} {} into {}{}, because of duplicate keys on its right side, most of all {}. If each row "
                  "should match once, add a key, or aggregate that side first.",
                  name, join.explodes() ? "explodes" : "multiplies", plural(join.matched_rows, "row"),
                  join.estimated ? "about " : "", format_count(join.matched_rows + join.added_rows),
                  headrace::join(keys, ", ")));
  }
  if (join.matched_rows * 2 < join.rows && (join.kind == "left" || join.matched_rows == 0) && join.kind != "anti") {
    context.warn("join_unmatched",
                 formatted("{} matches only {:.1f}% of the rows. Check that the keys are spelled alike on both sides.",
                           name, 100 * join.match_rate()));
  }
}

JoinMeter::JoinMeter(Database& database, const ParsedQuery& query) : database_(database), query_(query) {
  for (const auto& [select, scope] : query.selects()) {
    if (text_of((*select)["from_table"], "type") != "JOIN") continue;
    try {
      plan((*select)["from_table"], *select, with_clause(database, scope));
    } catch (const Unprintable&) {
      continue;  // The report leaves these joins out.
    }
  }
}

bool JoinMeter::binds(const Plan& plan, const std::string& expression, const std::string& side) {
  return database_.binds(formatted("{}SELECT {} FROM {}", plan.with, expression, side));
}

void JoinMeter::plan(const Json& source, const Json& select, const std::string& with) {
  if (text_of(source, "type") != "JOIN") return;
  plan(source["left"], select, with);
  plan(source["right"], select, with);
  Plan plan{
      .with = with, .left = source_text(database_, source["left"]), .right = source_text(database_, source["right"])};
  if (text_of(source, "ref_type") == "POSITIONAL" || !binds(plan, "1", plan.left) || !binds(plan, "1", plan.right))
    return;
  plan.join.index = plans_.size();
  plan.join.table = name_of(source["right"]);
  plan.join.kind = lower(text_of(source, text_of(source, "ref_type") == "ASOF" ? "ref_type" : "join_type"));

  Json sampled = source["left"];
  Json* first = &sampled;
  const Json* original = &source["left"];
  while (text_of(*first, "type") == "JOIN") {
    first = &(*first)["left"];
    original = &(*original)["left"];
  }
  plan.first_table = query_.table_of(*original);
  if (!plan.first_table.empty()) {
    if (text_of(*first, "alias").empty()) (*first)["alias"] = text_of(*first, "table_name");
    (*first)["table_name"] = kSampleView;
    plan.sampled_left = source_text(database_, sampled);
  }
  plan_keys(source, select, plan);
  plans_.push_back(std::move(plan));
}

void JoinMeter::plan_keys(const Json& source, const Json& select, Plan& plan) {
  const auto add_key = [&](const std::string& name, const std::string& left, const std::string& right,
                           bool nulls_match) {
    plan.equalities.push_back(
        formatted("l.k{0} {1} r.k{0}", plan.left_keys.size(), nulls_match ? "IS NOT DISTINCT FROM" : "="));
    plan.left_keys.push_back(formatted("{} AS k{}", left, plan.left_keys.size()));
    plan.right_keys.push_back(formatted("{} AS k{}", right, plan.right_keys.size()));
    if (!nulls_match) plan.right_filters.push_back(right + " IS NOT NULL");
    plan.join.keys.push_back(name);
  };
  // Adds `test` as a key if it equates the two sides, and returns whether it does.
  const auto try_key = [&](const Json& test) {
    const bool nulls_match = text_of(test, "type") == "COMPARE_NOT_DISTINCT_FROM";
    if (text_of(test, "type") != "COMPARE_EQUAL" && !nulls_match) return false;
    for (const auto& [left_tree, right_tree] :
         {std::pair(&test["left"], &test["right"]), std::pair(&test["right"], &test["left"])}) {
      const std::string left = expression_text(database_, *left_tree);
      const std::string right = expression_text(database_, *right_tree);
      const bool has_columns = !column_references(*left_tree).empty() && !column_references(*right_tree).empty();
      if (!has_columns || !binds(plan, left, plan.left) || !binds(plan, right, plan.right)) continue;
      const bool is_column = text_of(*right_tree, "class") == "COLUMN_REF";
      add_key(is_column ? (*right_tree)["column_names"].back().get<std::string>() : right, left, right, nulls_match);
      return true;
    }
    return false;
  };

  std::vector<std::string> shared = source["using_columns"];
  if (text_of(source, "ref_type") == "NATURAL") {
    for (const ResultColumn& column : database_.describe(formatted("{}SELECT * FROM {}", plan.with, plan.right))) {
      if (binds(plan, identifier(column.name), plan.left)) shared.push_back(column.name);
    }
  }
  std::vector<std::string> quoted;
  for (const std::string& name : shared) {
    quoted.push_back(identifier(name));
    add_key(name, quoted.back(), quoted.back(), false);
  }
  bool has_residue = plan.join.kind == "asof";
  for (const Json& test : conjuncts(source["condition"])) {
    if (try_key(test)) continue;
    const std::string text = expression_text(database_, test);
    const bool filters_right = binds(plan, text, plan.right);
    if (filters_right) plan.right_filters.push_back(text);
    has_residue |= !filters_right;
  }
  if (has_residue)
    plan.condition = quoted.empty() ? "ON " + expression_text(database_, source["condition"])
                                    : formatted("USING ({})", join(quoted, ", "));
  for (const Json& test : conjuncts(select["where_clause"])) {
    const std::string text = expression_text(database_, test);
    if (binds(plan, text, plan.left)) {
      plan.left_filters.push_back(text);
    } else if (plan.join.kind == "inner" && !has_residue) {
      const bool is_key = try_key(test);
      if (!is_key && binds(plan, text, plan.right)) plan.right_filters.push_back(text);
    }
  }
}

void JoinMeter::count(const Plan& plan, bool is_sampled, JoinCounts& join) {
  const std::string& left = is_sampled ? plan.sampled_left : plan.left;
  const std::string left_filter = headrace::join(plan.left_filters, " AND ");
  if (!plan.condition.empty()) {
    const Database::Row row =
        database_
            .rows(formatted(
                "{0}SELECT (SELECT count(*) FROM {1} WHERE {2}), (SELECT count(*) FROM {1} {3} JOIN {4} {5} WHERE {2})",
                plan.with, left, left_filter, plan.join.kind == "asof" ? "ASOF" : "SEMI", plan.right, plan.condition))
            .at(0);
    join.rows = number(row[0]);
    join.matched_rows = number(row[1]);
    return;
  }
  const auto listed = [](const std::vector<std::string>& items, std::string_view separator) {
    return headrace::join(items, separator) + std::string(items.empty() ? "" : separator);
  };
  std::string label = "''";
  for (size_t k = 0; k < plan.right_keys.size(); ++k)
    label += formatted(" || '{}' || coalesce(r.k{}::VARCHAR, 'null')", k == 0 ? "" : ", ", k);
  const std::string on = listed(plan.equalities, " AND ") + "true";
  std::string skewed;
  for (size_t i = 1; i <= kSkewedKeys; ++i) skewed += formatted(", top[{0}].label, top[{0}].m", i);
  // When the left side is a sample, the right side is reduced to the keys that occur in the sample.
  const Database::Row row =
      database_
          .rows(formatted(
              R"({0}SELECT a::VARCHAR, b::VARCHAR, c, d::VARCHAR, e::VARCHAR{1} FROM (
           WITH "headrace left" AS MATERIALIZED (SELECT *, count(*) AS n FROM (SELECT {2}1 AS one FROM {3} WHERE {4}) GROUP BY ALL),
                "headrace right" AS (SELECT r.*, count(*) AS m FROM (SELECT {5}1 AS one FROM {6} WHERE {7}) AS r {8} GROUP BY ALL)
           SELECT sum(n) AS a, sum(n) FILTER (m > 0) AS b, count(*) FILTER (m > 1) AS c,
                  least(coalesce(sum(n::HUGEINT * (m - 1)), 0), 10::HUGEINT * 1000000000000000) AS d, sum(m) AS e,
                  max(CASE WHEN m > 1 THEN {{'pairs': coalesce(n, 0)::DOUBLE * m, 'm': m, 'label': {9}}} END, {10}) AS top
           FROM "headrace left" AS l FULL JOIN "headrace right" AS r ON {11}))",
              plan.with, skewed, listed(plan.left_keys, ", "), left, left_filter, listed(plan.right_keys, ", "),
              plan.right, headrace::join(plan.right_filters, " AND "),
              is_sampled ? "SEMI JOIN \"headrace left\" AS l ON " + on : "", label, kSkewedKeys, on))
          .at(0);
  join.rows = number(row[0]);
  join.matched_rows = number(row[1]);
  join.duplicate_keys = plan.right_keys.empty() ? 0 : number(row[2]);
  join.added_rows = join.kind == "semi" || join.kind == "anti" ? 0 : number(row[3]);
  join.right_rows = number(row[4]);
  for (size_t i = 5; i < row.size() && row[i] && !plan.right_keys.empty(); i += 2)
    join.skewed_keys.emplace_back(*row[i], number(row[i + 1]));
}

std::vector<JoinCounts> JoinMeter::measure(const Sampler& sample,
                                           const std::function<void(const JoinCounts&)>& measured) {
  std::vector<JoinCounts> joins;
  for (const Plan& plan : plans_) {
    JoinCounts join = plan.join;
    const double scale = plan.first_table.empty() ? 1 : sample(plan.first_table, kSampleView);
    join.estimated = scale > 1;
    try {
      count(plan, join.estimated, join);
    } catch (const Error& error) {
      // The query itself may never evaluate the expression that failed. If it does, it reports the error.
      if (error.code() == "bad_query" || error.code() == "query_failed" || error.code() == "memory_budget") continue;
      throw;
    }
    for (uint64_t* rows : {&join.rows, &join.matched_rows, &join.added_rows}) {
      if (join.estimated) *rows = static_cast<uint64_t>(std::min(std::round(static_cast<double>(*rows) * scale), 1e18));
    }
    measured(joins.emplace_back(std::move(join)));
  }
  return joins;
}

}  // namespace headrace::sql
