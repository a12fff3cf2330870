#include "sql/repeatable.h"

#include "base/text.h"

namespace headrace::sql {
namespace {

using Names = std::set<std::string>;

const Names kSums{"sum", "fsum", "kahan_sum", "sumkahan"};
const Names kMeans{"avg", "mean", "favg"};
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
/// They give a DOUBLE whose last bits depend on the order.
const Names kMoments{"stddev",       "stddev_pop", "stddev_samp", "variance",       "var_pop",        "var_samp",
                     "sem",          "corr",       "covar_pop",   "covar_samp",     "skewness",       "kurtosis",
                     "kurtosis_pop", "entropy",    "product",     "geomean",        "geometric_mean", "weighted_avg",
                     "wavg",         "regr_avgx",  "regr_avgy",   "regr_intercept", "regr_r2",        "regr_slope",
                     "regr_sxx",     "regr_sxy",   "regr_syy"};

/// A sum of `x` that no order changes. Values from 2^-40 to 2^93 are cut, without loss, into three integers of 62 bits,
/// which DuckDB adds in 128 bits. Any others are added as floats.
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

/// `pattern`, with `value` in the place of its column x.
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
  [[nodiscard]] std::string text() const {
    return tree_ == query_.tree() ? query_.text() : query_text(database_, tree_);
  }

  void settle_aggregates() {
    std::vector<Json*> calls;
    walk(tree_, [&](Json& part) {
      if (functions_.spans_rows(part)) calls.push_back(&part);
      return true;
    });
    std::ranges::reverse(calls);  // Inner ones first, since a rewrite copies a call's arguments.
    for (Json* call : calls) settle(*call);
  }

  /// Notes the LIMITs, samples and the like whose rows depend on an order.
  void find_loose_choices() {
    walk(query_.tree(), [&](const Json& part) {
      const Json* distinct = part.contains("modifiers") ? find_modifier(part, "DISTINCT_MODIFIER") : nullptr;
      const bool chooses = has_limit(part) || (distinct != nullptr && has(*distinct, "distinct_on_targets"));
      const bool is_settled =
          &part == &query_.tree() && (orders_rows_ || find_modifier(part, "ORDER_MODIFIER") != nullptr);
      is_serial_ |= (chooses && !is_settled && !query_.is_plain_scan(part)) || has(part, "sample") ||
                    text_of(part, "ref_type") == "POSITIONAL" || text_of(part, "type") == "PIVOT";
      return true;
    });
  }

  /// Breaks the ties of the outermost ORDER BY, or gives a LIMIT one. Returns whether the rows are then in order.
  bool settle_order(size_t columns) {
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
    if (!(orders_rows_ ? is_sorted || chooses : is_sorted && chooses)) return is_sorted;
    Json& modifiers = tree_["modifiers"];
    const auto place = modifiers.begin() + (distinct != nullptr ? 1 : 0);
    Json& orders =
        (is_sorted ? *place
                   : *modifiers.insert(
                         place, Json::object({{"type", "ORDER_MODIFIER"}, {"orders", Json::array()}})))["orders"];
    if (orders.size() == 1 && text_of(orders[0]["expression"], "class") == "STAR" &&
        !has(orders[0]["expression"], "expr"))
      return true;
    Json position = pattern("1");
    for (size_t c = 1; c <= columns; ++c) {
      position["value"]["value"] = c;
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

  /// The parse tree has no types, so this tries an argument that binds only where its type is a key of `types`.
  bool has_type(Json& call, const std::string& types) {
    Json& argument = call["children"][0];
    Json original = std::exchange(
        argument, filled(pattern("CASE WHEN struct_extract({" + types + "}, typeof(x)) THEN x END"), argument));
    const bool binds = database_.binds(query_text(database_, tree_));
    argument = std::move(original);
    return binds;
  }

  void settle(Json& call) {
    const std::string name = lower(text_of(call, "function_name"));
    const bool is_window = text_of(call, "class") == "WINDOW";
    const bool counts_rows = text_of(call, "start").ends_with("_ROWS") || text_of(call, "end").ends_with("_ROWS");
    const bool has_own_order = !is_window && has(call["order_bys"], "orders");
    if (is_window && kRanks.contains(name)) return;
    is_serial_ |= counts_rows;
    // DuckDB 1.5 answers an unfiltered min or max of text from Parquet's statistics, cut to eight bytes.
    if ((name == "min" || name == "max") && !is_window && !has(call, "filter") && has(call, "children") &&
        has_type(call, "'varchar': true, 'blob': true"))
      call["filter"] = pattern("true");
    if (kOrderFree.contains(name)) return;
    if ((kSums.contains(name) || kMeans.contains(name)) && call["children"].size() == 1) {
      if (has_own_order || !has_type(call, "'double': true, 'float': true")) return;
      if (!call["distinct"] && query_.volatility().empty()) {
        replace_aggregate(call, pattern(exact_sum_pattern() + (kMeans.contains(name) ? " / count(x)" : "")));
        return;
      }
    }
    is_serial_ = true;
    if (!orders_rows_ || !kMoments.contains(name)) return;
    // Spilling still moves their last bits, so they keep only 36.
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
  std::map<std::string, Json> patterns_;
};

/// Whether a rewritten query binds, and starts with columns of the types that it should.
bool agrees(Database& database, const std::string& text, const std::vector<ResultColumn>& columns, size_t more) {
  if (!database.binds(text)) return false;
  const std::vector<ResultColumn> found = database.describe(select_all(text));
  return found.size() == columns.size() + more && std::ranges::equal(std::span(found).first(columns.size()), columns,
                                                                     {}, &ResultColumn::type, &ResultColumn::type);
}

}  // namespace

std::string select_all(const std::string& text) { return formatted("SELECT * FROM query({})", literal(text)); }

RepeatableQuery make_repeatable(Database& database, const Functions& functions, const ParsedQuery& query,
                                const std::vector<ResultColumn>& columns, bool orders_rows,
                                const std::string& main_table, const std::function<void(bool)>& number) {
  Rewriter rewriter(database, functions, query, orders_rows);
  rewriter.find_loose_choices();
  rewriter.settle_aggregates();
  bool is_ordered = rewriter.settle_order(columns.size());
  std::string text = rewriter.text();
  RepeatableQuery result{.is_serial = rewriter.is_serial()};
  if (text != query.text() && !agrees(database, text, columns, 0)) {
    text = query.text();
    result.is_serial = true;
    is_ordered = find_modifier(query.tree(), "ORDER_MODIFIER") != nullptr;
  } else if (orders_rows && !is_ordered && !main_table.empty() && query.can_follow_rows(main_table) &&
             rewriter.carry_row_number(main_table)) {
    number(true);
    if (agrees(database, rewriter.text(), columns, 1)) {
      text = rewriter.text();
      result.numbered_table = main_table;
    } else {
      number(false);
    }
  }

  std::vector<std::string> cells;
  std::vector<std::string> named;
  for (const ResultColumn& column : columns) {
    cells.push_back(formatted("t.c{}", cells.size() + 1));
    named.push_back(formatted("{} AS {}", cells.back(), identifier(column.name)));
  }
  const bool is_numbered = !result.numbered_table.empty();
  result.text = formatted("SELECT {} FROM {}", join(named, ", "),
                          by_position(select_all(text), columns.size() + (is_numbered ? 1 : 0)));
  if (orders_rows && !is_ordered) {
    result.text +=
        formatted(" ORDER BY {}, {}",
                  is_numbered ? formatted("t.c{}", columns.size() + 1) : formatted("hash({})", join(cells, ", ")),
                  join(cells, ", "));
  }
  result.keeps_order = orders_rows || is_ordered || result.is_serial ||
                       any_part(query.tree(), [](const Json& part) { return has(part, "modifiers"); });
  return result;
}

}  // namespace headrace::sql
