#include "sql/sorting.h"

#include "io/columnar/parquet_sort.h"
#include "runtime/scratch_file.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

/// With fewer columns, DuckDB's sort is the quicker one even when it spills. On 10 million rows in 512 MiB, it is still
/// a little quicker with 14 columns, but takes more than twice as long with 16.
constexpr size_t kMinWideColumns = 12;

bool is_column_name(const Json& expression) {
  return text_of(expression, "class") == "COLUMN_REF" && expression["column_names"].size() == 1;
}

/// Turns the terms of a query's ORDER BY into its columns, and adds columns to the query where that needs them.
class TermReader {
 public:
  TermReader(Database& database, Json& tree, const std::vector<ResultColumn>& columns)
      : database_(database), tree_(tree), columns_(columns), width_(columns.size()) {}

  /// Returns nothing if the term's meaning is in doubt.
  std::optional<SortTerm> read(const Json& expression) {
    if (text_of(expression, "class") == "CONSTANT" && expression["value"].value("value", Json()).is_number_integer())
      return SortTerm{expression["value"]["value"].get<size_t>() - 1};
    const bool is_name = is_column_name(expression);
    const std::string name = is_name ? expression["column_names"][0].get<std::string>() : name_if_selected(expression);
    // DuckDB gives the second of two columns with one name this suffix.
    if (find(name + "_1")) return std::nullopt;
    if (const std::optional<size_t> column = find(name)) {
      // A name that is no alias may still mean a column of the tables, as beside a struct's member of that name.
      const bool may_mean_input = is_name && is_select() && !is_alias(name);
      return SortTerm{.column = *column, .other_reading = may_mean_input ? try_add(expression) : std::nullopt};
    }
    const auto is_not_one_value = [](const Json& part) {
      return text_of(part, "class") == "STAR" || text_of(part, "class") == "POSITIONAL_REFERENCE";
    };
    const bool would_change_rows = find_modifier(tree_, "DISTINCT_MODIFIER") != nullptr ||
                                   text_of(tree_, "aggregate_handling") != "STANDARD_HANDLING";
    if (!is_select() || would_change_rows || any_part(expression, is_not_one_value, true)) return std::nullopt;
    const std::optional<size_t> added = try_add(expression);
    return added ? std::optional(SortTerm{*added}) : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_select() const { return text_of(tree_, "type") == "SELECT_NODE"; }

  [[nodiscard]] std::optional<size_t> find(const std::string& name) const {
    const auto found =
        std::ranges::find(columns_, lower(name), [](const ResultColumn& column) { return lower(column.name); });
    return found == columns_.end() ? std::nullopt : std::optional<size_t>(found - columns_.begin());
  }

  [[nodiscard]] bool is_alias(const std::string& name) const {
    return std::ranges::any_of(tree_["select_list"], [&](const Json& item) {
      const auto is_replaced = [&](const Json& entry) { return lower(text_of(entry, "key")) == lower(name); };
      return lower(text_of(item, "alias")) == lower(name) ||
             std::ranges::any_of(item.value("replace_list", Json::array()), is_replaced);
    });
  }

  /// Returns the name of the column that selects just this expression, or "".
  [[nodiscard]] std::string name_if_selected(const Json& expression) const {
    if (!is_select() || text_of(expression, "class") == "COLUMN_REF") return "";
    for (Json item : tree_["select_list"]) {
      const std::string alias = text_of(item, "alias");
      item["alias"] = "";
      if (item == expression) return alias.empty() ? generated_name(database_, item) : alias;
    }
    return "";
  }

  /// Selects the expression too, and returns its column. Returns nothing if the query would then not be valid.
  std::optional<size_t> try_add(const Json& expression) {
    Json wider = tree_;
    wider["select_list"].push_back(expression);
    if (!database_.binds(query_text(database_, wider))) return std::nullopt;
    tree_ = std::move(wider);
    return width_++;
  }

  Database& database_;
  Json& tree_;
  const std::vector<ResultColumn>& columns_;
  size_t width_;
};

/// Returns a query for the stored cells and then each row's key, or nothing if keys would not give the same order.
std::optional<std::string> with_keys(Database& database, const UnsortedQuery& query, const SortedCopy& copy) {
  const std::vector<ResultColumn> columns = database.describe(select_all(query.text));
  // These types need more in a Parquet file than their schema and cells.
  for (const ResultColumn& column : columns) {
    if (mentions(column.type, {"VARIANT", "GEOMETRY"})) return std::nullopt;
  }
  std::vector<std::string> arguments;
  for (const SortTerm& term : query.terms) {
    // ORDER BY normalises these types first, and create_sort_key does not.
    const std::string& type = columns.at(term.column).type;
    if (mentions(type, {"INTERVAL", "TIME WITH TIME ZONE"})) return std::nullopt;
    std::string value = formatted("t.c{}", term.column + 1);
    if (term.other_reading) {
      if (columns.at(*term.other_reading).type != type) return std::nullopt;
      value = formatted("CASE WHEN {0} IS NOT DISTINCT FROM t.c{1} THEN {0} ELSE error('ambiguous') END", value,
                        *term.other_reading + 1);
    }
    arguments.push_back(formatted("{}, '{} NULLS {}'", value, term.is_descending ? "DESC" : "ASC",
                                  term.has_nulls_first ? "FIRST" : "LAST"));
  }
  // DuckDB gives a short key as a number, unless a part of it can have any length.
  return formatted("SELECT {}, create_sort_key({}, ''::BLOB, 'ASC NULLS LAST') AS \"headrace key\" FROM {}",
                   join(copy.cells, ", "), join(arguments, ", "), by_position(select_all(query.text), columns.size()));
}

/// Returns nothing if the query is not one that headrace can sort.
std::optional<uint64_t> sort_outside(Context& context, FileStore& files, Database& database, const SortedCopy& copy,
                                     const Path& path) {
  const std::optional<UnsortedQuery> unsorted = copy.unsorted();
  const std::optional<std::string> keyed = unsorted ? with_keys(database, *unsorted, copy) : std::nullopt;
  if (!keyed) return std::nullopt;
  const RunSettings settings = database.run_settings();
  RunSettings unordered = settings;
  unordered.keeps_order = unsorted->keeps_order || settings.is_serial;
  database.stop();
  database.set_run_settings(unordered);
  const Path folder = files.work_folder().new_path("");
  bool has_failed = false;
  try {
    database.copy(*keyed, copy.cells.size() + unsorted->terms.size(), folder, Database::Output::kFolder);
  } catch (const Error& error) {
    // Either the two readings of a term differ, or the query's own run will give this error too.
    has_failed = error.code() == "query_failed" || error.code() == "bad_query";
    if (!has_failed) throw;
  }
  database.stop();
  database.set_run_settings(settings);
  if (has_failed) {
    std::filesystem::remove_all(folder);
    return std::nullopt;
  }
  const std::vector<Path> parts{std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator()};
  try {
    return sort_parquet(context, parts, path);
  } catch (const FileError& error) {
    if (!error.out_of_space()) throw;
    throw database.full_disk(error.reason());
  } catch (const Error& error) {
    if (error.code() != ScratchFile::kNoSpace) throw;
    throw database.full_disk("no room for the sorted runs");
  }
}

}  // namespace

std::optional<UnsortedQuery> without_order(Database& database, Json tree, const std::vector<ResultColumn>& columns) {
  const Json* order = find_modifier(tree, "ORDER_MODIFIER");
  const Json* distinct = find_modifier(tree, "DISTINCT_MODIFIER");
  if (order == nullptr || order != &tree["modifiers"].back()) return std::nullopt;
  if (distinct != nullptr && has(*distinct, "distinct_on_targets")) return std::nullopt;
  const Json items = (*order)["orders"];
  tree["modifiers"].erase(tree["modifiers"].size() - 1);
  UnsortedQuery query{.keeps_order = any_part(tree, [](const Json& part) { return has(part, "modifiers"); })};
  TermReader reader(database, tree, columns);
  try {
    for (const Json& item : items) {
      const Json& expression = item["expression"];
      const auto add = [&](SortTerm term) {
        term.is_descending = text_of(item, "type") == "DESCENDING";
        term.has_nulls_first = text_of(item, "null_order") == "NULLS FIRST";
        query.terms.push_back(term);
      };
      const bool is_all = items.size() == 1 && text_of(expression, "class") == "STAR" && !has(expression, "expr") &&
                          !has(expression, "exclude_list");
      if (is_all) {
        for (size_t c = 0; c < columns.size(); ++c) add({c});
      } else if (const std::optional<SortTerm> term = reader.read(expression)) {
        add(*term);
      } else {
        return std::nullopt;
      }
    }
    query.text = query_text(database, tree);
  } catch (const Unprintable&) {
    return std::nullopt;
  }
  return query;
}

uint64_t copy_sorted(Context& context, FileStore& files, Database& database, const SortedCopy& copy, const Path& path) {
  const size_t columns = copy.cells.size();
  const bool is_wide_and_large = columns >= kMinWideColumns && !database.holds_in_memory(copy.likely_rows * columns);
  if (is_wide_and_large) {
    if (const std::optional<uint64_t> rows = sort_outside(context, files, database, copy, path)) return *rows;
  }
  try {
    return database.copy(copy.sorted, columns, path);
  } catch (const Error& error) {
    if (is_wide_and_large || !is_budget_refusal(error)) throw;
    if (const std::optional<uint64_t> rows = sort_outside(context, files, database, copy, path)) return *rows;
    throw;
  }
}

}  // namespace headrace::sql
