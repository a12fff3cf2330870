#include "sql/sorting.h"

#include "io/columnar/parquet_sort.h"
#include "runtime/scratch_file.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

/// With fewer columns, DuckDB's sort is the quicker one even when it spills.
constexpr size_t kMinWideColumns = 12;

/// Returns the index of the result's column that a term of ORDER BY names, by its position or its name.
std::optional<size_t> named_column(const Json& expression, const std::vector<ResultColumn>& columns) {
  if (text_of(expression, "class") == "CONSTANT" && expression["value"].value("value", Json()).is_number_integer())
    return expression["value"]["value"].get<size_t>() - 1;
  if (text_of(expression, "class") != "COLUMN_REF" || expression["column_names"].size() != 1) return std::nullopt;
  const std::string name = lower(expression["column_names"][0].get<std::string>());
  const auto found = std::ranges::find(columns, name, [](const ResultColumn& column) { return lower(column.name); });
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

/// Whether two of the columns had the same name, so that DuckDB gave the second a suffix such as _1.
bool may_repeat_name(const std::string& name, const std::vector<ResultColumn>& columns) {
  return std::ranges::any_of(columns,
                             [&](const ResultColumn& column) { return lower(column.name) == lower(name) + "_1"; });
}

bool mentions_type(const std::string& type, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return type.find(name) != std::string::npos; });
}

/// Returns a query for the stored cells and then each row's key, or nothing if keys would not give the same order.
std::optional<std::string> with_keys(Database& database, const UnsortedQuery& query, const SortedCopy& copy) {
  if (!database.binds(select_all(query.text))) return std::nullopt;
  const std::vector<ResultColumn> columns = database.describe(select_all(query.text));
  // These types need more in a Parquet file than their schema and cells.
  for (const ResultColumn& column : columns) {
    if (mentions_type(column.type, {"VARIANT", "GEOMETRY"})) return std::nullopt;
  }
  std::vector<std::string> arguments;
  for (const SortTerm& term : query.terms) {
    // ORDER BY normalises these types first, and create_sort_key does not.
    const std::string& type = columns.at(term.column).type;
    if (mentions_type(type, {"INTERVAL", "TIME WITH TIME ZONE"})) return std::nullopt;
    arguments.push_back(formatted("t.c{}, '{} NULLS {}'", term.column + 1, term.is_descending ? "DESC" : "ASC",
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
  database.copy(*keyed, copy.cells.size() + unsorted->terms.size(), folder, Database::Output::kFolder);
  database.stop();
  database.set_run_settings(settings);
  const std::vector<Path> parts{std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator()};
  try {
    return sort_parquet(context, parts, path);
  } catch (const FileError& error) {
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
  const bool can_add_columns = text_of(tree, "type") == "SELECT_NODE" && distinct == nullptr &&
                               text_of(tree, "aggregate_handling") == "STANDARD_HANDLING";
  UnsortedQuery query;
  size_t width = columns.size();
  for (const Json& item : (*order)["orders"]) {
    const Json& expression = item["expression"];
    const auto add_term = [&](size_t column) {
      query.terms.push_back(
          {column, text_of(item, "type") == "DESCENDING", text_of(item, "null_order") == "NULLS FIRST"});
    };
    const bool is_all = (*order)["orders"].size() == 1 && text_of(expression, "class") == "STAR" &&
                        !has(expression, "expr") && !has(expression, "exclude_list");
    const bool names_several = any_part(
        expression,
        [](const Json& part) {
          return text_of(part, "class") == "STAR" || text_of(part, "class") == "POSITIONAL_REFERENCE";
        },
        true);
    if (is_all) {
      for (size_t c = 0; c < columns.size(); ++c) add_term(c);
    } else if (const std::optional<size_t> column = named_column(expression, columns)) {
      if (text_of(expression, "class") == "COLUMN_REF" && may_repeat_name(columns[*column].name, columns))
        return std::nullopt;
      add_term(*column);
    } else if (can_add_columns && !names_several) {
      tree["select_list"].push_back(expression);
      add_term(width++);
    } else {
      return std::nullopt;
    }
  }
  tree["modifiers"].erase(tree["modifiers"].size() - 1);
  query.keeps_order = any_part(tree, [](const Json& part) { return has(part, "modifiers"); });
  try {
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
