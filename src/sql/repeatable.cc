#include "sql/repeatable.h"

#include <numeric>
#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

using Names = std::set<std::string>;

const Names kSums{"sum", "fsum", "kahan_sum", "sumkahan"};
const Names kAverages{"avg", "mean", "favg"};
/// Aggregates whose result does not depend on the order of the rows.
const Names kOrderFree{"count",
                       "count_star",
                       "count_if",
                       "countif",
                       "min",
                       "max",
                       "bool_and",
                       "bool_or",
                       "bit_and",
                       "bit_or",
                       "bit_xor",
                       "mad",
                       "histogram",
                       "regr_count",
                       "median",
                       "quantile",
                       "quantile_cont",
                       "quantile_disc",
                       "approx_count_distinct"};
const Names kRanks{"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"};
/// Aggregates that give a DOUBLE whose last bits depend on the order of the rows.
const Names kMoments{"stddev",       "stddev_pop", "stddev_samp", "variance",       "var_pop",        "var_samp",
                     "sem",          "corr",       "covar_pop",   "covar_samp",     "skewness",       "kurtosis",
                     "kurtosis_pop", "entropy",    "product",     "geomean",        "geometric_mean", "weighted_avg",
                     "wavg",         "regr_avgx",  "regr_avgy",   "regr_intercept", "regr_r2",        "regr_slope",
                     "regr_sxx",     "regr_sxy",   "regr_syy"};

/// Returns SQL for a sum of `x` that does not depend on order. Values from 2^-40 to 2^92 are split without loss into
/// three 62-bit integers, which DuckDB adds in 128 bits. Any other values are added as floats.
std::string exact_sum_pattern() {
  const std::string inside = "(CASE WHEN abs(x::DOUBLE) BETWEEN 2 ** -40 AND 2 ** 92 THEN x::DOUBLE ELSE 0 END)";
  const std::string high = formatted("trunc({} * 2 ** -31)", inside);
  const std::string rest = formatted("(({} - {} * 2 ** 31) * 2 ** 31)", inside, high);
  return formatted(
      "(sum({0}::BIGINT)::DOUBLE * 2 ** 31 + sum(trunc({1})::BIGINT)::DOUBLE * 2 ** -31 + "
      "sum((({1} - trunc({1})) * 2 ** 62)::BIGINT)::DOUBLE * 2 ** -93 + sum(x::DOUBLE - {2}))",
      high, rest, inside);
}

bool is_x(const Json& part) { return text_of(part, "class") == "COLUMN_REF" && part["column_names"][0] == "x"; }

/// Returns `pattern` with `value` substituted for the column x.
Json filled(Json pattern, Json value) {
  value["alias"] = "";
  walk(pattern, [&](Json& part) {
    if (!is_x(part)) return true;
    part = value;
    return false;
  });
  return pattern;
}

/// Replaces `call` with `pattern`, whose sums and counts of x get the call's argument, filter and window.
void replace_aggregate(Json& call, Json pattern) {
  walk(pattern, [&](Json& part) {
    const std::string name = text_of(part, "function_name");
    if (name != "sum" && name != "count") return true;
    Json copy = call;
    copy.update({{"alias", ""}, {"function_name", name}, {"children", filled(part["children"], call["children"][0])}});
    part = std::move(copy);
    return false;
  });
  pattern["alias"] = call["alias"];
  call = std::move(pattern);
}

class Rewriter {
 public:
  Rewriter(Database& database, const Functions& functions, const ParsedQuery& query, bool orders_rows)
      : database_(database), functions_(functions), query_(query), orders_rows_(orders_rows), tree_(query.tree()) {}

  [[nodiscard]] bool is_serial() const { return is_serial_; }
  [[nodiscard]] bool breaks_ties() const { return breaks_ties_; }
  [[nodiscard]] std::string text() const {
    return tree_ == query_.tree() ? query_.text() : query_text(database_, tree_);
  }

  void settle_aggregates() {
    // A pivot's aggregates name its columns.
    if (any_part(tree_, [](const Json& part) { return text_of(part, "type") == "PIVOT"; })) return;
    Json unnamed = tree_;
    pin_names(database_, tree_, [&](const Json& part) { return may_rewrite(part); });
    const Json named = tree_;
    std::vector<Json*> calls;
    walk(tree_, [&](Json& part) {
      if (functions_.spans_rows(part)) calls.push_back(&part);
      return true;
    });
    std::ranges::reverse(calls);  // Inner ones first, since a rewrite copies a call's arguments.
    for (Json* call : calls) settle(*call);
    if (tree_ == named) tree_ = std::move(unnamed);
  }

  /// Makes the query serial if it has a LIMIT, a sample or the like, whose choice of rows depends on their order.
  void find_loose_choices() {
    walk(query_.tree(), [&](const Json& part) {
      const Json* distinct = part.contains("modifiers") ? find_modifier(part, "DISTINCT_MODIFIER") : nullptr;
      const bool chooses = has_limit(part) || (distinct != nullptr && has(*distinct, "distinct_on_targets"));
      const bool is_settled =
          &part == &query_.tree() && (orders_rows_ || find_modifier(part, "ORDER_MODIFIER") != nullptr);
      const bool chooses_arbitrarily = chooses && !is_settled && !query_.is_plain_scan(part);
      const bool joins_by_order = text_of(part, "ref_type") == "POSITIONAL" || text_of(part, "ref_type") == "ASOF";
      const bool is_opaque = text_of(part, "function_name") == "query" || text_of(part, "type") == "PIVOT";
      is_serial_ |= chooses_arbitrarily || has(part, "sample") || joins_by_order || is_opaque;
      return true;
    });
  }

  /// Breaks the ties of the outermost ORDER BY, or adds an ORDER BY to a LIMIT. Returns whether the rows are then in
  /// order. `tie_breakers` are zero-based column indices.
  bool settle_order(const std::vector<size_t>& tie_breakers) {
    const bool is_sorted = find_modifier(tree_, "ORDER_MODIFIER") != nullptr;
    const Json* distinct = find_modifier(tree_, "DISTINCT_MODIFIER");
    const bool chooses = has_limit(tree_) || (distinct != nullptr && has(*distinct, "distinct_on_targets"));
    if (query_.is_plain_scan(query_.tree())) return true;
    // An order of our own would change which rows an outer LIMIT takes from a sorted subquery.
    const bool sorts_within = std::ranges::any_of(
        query_.selects(), [](const auto& select) { return find_modifier(*select.first, "ORDER_MODIFIER") != nullptr; });
    if (!is_sorted && (query_.inherits_order(query_.tree()) || (chooses && sorts_within))) {
      is_serial_ |= orders_rows_ || chooses;
      return query_.inherits_order(query_.tree());
    }
    const bool needs_total_order = orders_rows_ ? is_sorted || chooses : is_sorted && chooses;
    if (!needs_total_order) return is_sorted;
    Json& modifiers = tree_["modifiers"];
    auto order_by = modifiers.begin() + (distinct != nullptr ? 1 : 0);
    if (!is_sorted)
      order_by = modifiers.insert(order_by, Json::object({{"type", "ORDER_MODIFIER"}, {"orders", Json::array()}}));
    Json& orders = (*order_by)["orders"];
    const bool orders_by_all = orders.size() == 1 && text_of(orders[0]["expression"], "class") == "STAR" &&
                               !has(orders[0]["expression"], "expr");
    if (orders_by_all) return true;
    Json position = pattern("1");
    breaks_ties_ = true;
    for (const size_t c : tie_breakers) {
      position["value"]["value"] = c + 1;
      orders.push_back({{"type", "ORDER_DEFAULT"}, {"null_order", "ORDER_DEFAULT"}, {"expression", position}});
    }
    return true;
  }

  /// Adds the main table's kRowNumber as a last column, if that table stands in the outermost FROM.
  bool carry_row_number(const std::string& table) {
    std::string alias;
    walk(query_.tree()["from_table"], [&](const Json& part) {
      if (query_.table_of(part) == table && !has(part, "column_name_alias"))
        alias = lower(text_of(part, text_of(part, "alias").empty() ? "table_name" : "alias"));
      return text_of(part, "type") == "JOIN";
    });
    const auto sees_whole_rows = [&](const Json& part) {
      return text_of(part, "class") == "POSITIONAL_REFERENCE" ||
             (text_of(part, "class") == "STAR" && part.value("columns", false));
    };
    if (alias.empty() || column_references(tree_).contains(alias) || any_part(tree_, sees_whole_rows)) return false;
    walk(tree_["select_list"], [&](Json& part) {
      const std::string relation = lower(text_of(part, "relation_name"));
      if (text_of(part, "class") == "STAR" && (relation.empty() || relation == alias))
        part["exclude_list"].push_back(kRowNumber);
      return !part.contains("node");
    });
    tree_["select_list"].push_back(pattern(identifier(kRowNumber)));
    return true;
  }

 private:
  static bool has_limit(const Json& node) {
    return has(node, "modifiers") && text_of(node["modifiers"].back(), "type").starts_with("LIMIT");
  }

  const Json& pattern(const std::string& text) {
    Json& known = patterns_[text];
    if (known.is_null()) known = parse_expression(database_, text, "a rewrite");
    return known;
  }

  [[nodiscard]] bool may_rewrite(const Json& part) const {
    const std::string name = lower(text_of(part, "function_name"));
    return kSums.contains(name) || kAverages.contains(name) || (orders_rows_ && kMoments.contains(name));
  }

  /// Returns whether a call's argument is a float, or nothing if that is unknown. The parse tree has no types, so this
  /// substitutes an argument that binds only for floats, and then one that binds only for other types.
  std::optional<bool> takes_floats(Json& call) {
    Json& argument = call["children"][0];
    const Json original = argument;
    for (const bool is_float : {true, false}) {
      argument =
          filled(pattern(formatted(
                     "CASE WHEN struct_extract({{'{}': true}}, (typeof(x) IN ('DOUBLE', 'FLOAT'))::VARCHAR) THEN x END",
                     is_float)),
                 original);
      const bool binds = database_.binds(query_text(database_, tree_));
      argument = original;
      if (binds) return is_float;
    }
    return std::nullopt;
  }

  void settle(Json& call) {
    const std::string name = lower(text_of(call, "function_name"));
    const bool is_window = text_of(call, "class") == "WINDOW";
    const bool counts_rows = text_of(call, "start").ends_with("_ROWS") || text_of(call, "end").ends_with("_ROWS");
    const bool has_own_order = !is_window && has(call["order_bys"], "orders");
    if (is_window && kRanks.contains(name)) return;
    is_serial_ |= counts_rows;
    if (kOrderFree.contains(name)) return;
    // COLUMNS(*) stands for several arguments, and x.sum() has its argument outside the list of children.
    const bool has_plain_argument =
        has(call, "children") && dot_call_column(call).empty() &&
        !any_part(call["children"], [](const Json& part) { return text_of(part, "class") == "STAR"; }, true);
    if ((kSums.contains(name) || kAverages.contains(name)) && has_plain_argument && call["children"].size() == 1) {
      const std::optional<bool> is_float = takes_floats(call);
      if (is_float == false) return;
      if (is_float && !has_own_order && !call["distinct"] && query_.volatility().empty()) {
        replace_aggregate(call, pattern(exact_sum_pattern() + (kAverages.contains(name) ? " / count(x)" : "")));
        return;
      }
    }
    is_serial_ = true;
    if (!orders_rows_ || !kMoments.contains(name) || !has_plain_argument) return;
    // Spilling can change the last bits of a moment even on one thread, so it is rounded to 36 bits.
    const Json alias = call["alias"];
    call = filled(pattern("CASE WHEN abs(x) < 1e300 THEN x * 131073 - (x * 131073 - x) ELSE x END"), call);
    call["alias"] = alias;
  }

  Database& database_;
  const Functions& functions_;
  const ParsedQuery& query_;
  const bool orders_rows_;
  Json tree_;
  bool is_serial_ = false;
  bool breaks_ties_ = false;
  std::map<std::string, Json> patterns_;
};

/// Whether a rewritten query binds, and gives the types of `columns` followed by `more` extra columns.
bool agrees(Database& database, const std::string& text, const std::vector<ResultColumn>& columns, size_t more) {
  if (!database.binds(text)) return false;
  const std::vector<ResultColumn> found = database.describe(select_all(text));
  return found.size() == columns.size() + more && std::ranges::equal(std::span(found).first(columns.size()), columns,
                                                                     {}, &ResultColumn::type, &ResultColumn::type);
}

/// A query's own text, or a rewrite of it.
struct Rewrite {
  std::string text;
  bool is_serial = false;
  bool is_ordered = false;
  bool breaks_ties = false;
  bool is_numbered = false;
};

/// Returns the rewritten query, or nothing if it does not give the same column types as the original.
std::optional<Rewrite> rewrite(Database& database, const Functions& functions, const ParsedQuery& query,
                               const std::vector<ResultColumn>& columns, const std::optional<RowOrder>& order,
                               const std::vector<size_t>& tie_breakers) {
  Rewriter rewriter(database, functions, query, order.has_value());
  rewriter.find_loose_choices();
  rewriter.settle_aggregates();
  const bool is_ordered = rewriter.settle_order(tie_breakers);
  Rewrite result{rewriter.text(), rewriter.is_serial(), is_ordered, rewriter.breaks_ties()};
  if (result.text != query.text() && !agrees(database, result.text, columns, 0)) return std::nullopt;
  const bool may_number =
      order && !is_ordered && !order->main_table.empty() && query.can_follow_rows(order->main_table);
  if (!may_number) return result;
  const bool carries_number = rewriter.carry_row_number(order->main_table);
  if (!carries_number) return result;
  const std::string numbered = rewriter.text();
  order->number(true);
  result.is_numbered = agrees(database, numbered, columns, 1);
  if (result.is_numbered) {
    result.text = numbered;
  } else {
    order->number(false);
  }
  return result;
}

}  // namespace

RepeatableQuery make_repeatable(Database& database, const Functions& functions, const ParsedQuery& query,
                                const std::vector<ResultColumn>& columns, const std::optional<RowOrder>& order) {
  std::vector<size_t> tie_breakers(columns.size());
  std::iota(tie_breakers.begin(), tie_breakers.end(), 0);
  const auto is_not_target = [&](size_t c) { return !order || lower(columns[c].name) != lower(order->target); };
  const size_t targets = std::ranges::stable_partition(tie_breakers, is_not_target).size();
  const Rewrite as_written{query.text(), true, find_modifier(query.tree(), "ORDER_MODIFIER") != nullptr};
  Rewrite chosen;
  try {
    chosen = rewrite(database, functions, query, columns, order, tie_breakers).value_or(as_written);
  } catch (const Unprintable&) {
    chosen = as_written;
  }

  std::vector<std::string> named;
  for (const ResultColumn& column : columns)
    named.push_back(formatted("t.c{} AS {}", named.size() + 1, identifier(column.name)));
  const std::string rows = by_position(select_all(chosen.text), columns.size() + (chosen.is_numbered ? 1 : 0));
  const bool has_modifiers = any_part(query.tree(), [](const Json& part) { return has(part, "modifiers"); });
  RepeatableQuery result{formatted("SELECT {} FROM {}", join(named, ", "), rows)};
  if (chosen.is_numbered) result.numbered_table = order.value().main_table;
  std::optional<UnsortedQuery> unsorted;
  if (order && !chosen.is_ordered) {
    // Ties are only among rows from one row of the main table, so the target need not come last. That lets one cached
    // result serve every target.
    if (chosen.is_numbered) std::ranges::sort(tie_breakers);
    std::vector<std::string> cells;
    for (const size_t c : tie_breakers) cells.push_back(formatted("t.c{}", c + 1));
    const std::span hashed = std::span(cells).first(std::max<size_t>(cells.size() - targets, 1));
    const std::string first_term =
        chosen.is_numbered ? formatted("t.c{}", columns.size() + 1) : formatted("hash({})", join(hashed, ", "));
    unsorted = {
        formatted("SELECT {}, {} FROM {}", join(named, ", "), first_term, rows), {{columns.size()}}, has_modifiers};
    for (const size_t c : tie_breakers) unsorted->terms.push_back({c});
    result.text += formatted(" ORDER BY {}, {}", first_term, join(cells, ", "));
  }
  // A sort key knows nothing of collations.
  if (!any_part(query.tree(), [](const Json& part) { return text_of(part, "class") == "COLLATE"; })) {
    result.unsorted = [&database, columns, unsorted, chosen] {
      if (unsorted || !chosen.is_ordered) return unsorted;
      return without_order(database, parse_query(database, chosen.text, "the query"), columns);
    };
  }
  result.order_depends_on_target = order && (chosen.breaks_ties || (!chosen.is_ordered && !chosen.is_numbered));
  result.settings = {.keeps_order = order || chosen.is_ordered || chosen.is_serial || has_modifiers,
                     .is_serial = chosen.is_serial,
                     .ignores_statistics = query.may_take_extremes_from_statistics()};
  return result;
}

}  // namespace headrace::sql
