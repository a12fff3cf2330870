#include "sql/conditions.h"

#include "io/path_columns.h"
#include "sql/parsed_query.h"
#include "sql/table_view.h"

namespace headrace::sql {
namespace {

std::vector<Json> parse_condition(Database& database, const std::string& text, const std::string& option) {
  if (text.empty()) return {};
  const Json tree = parse_expression(database, text, option);
  if (any_part(tree, [](const Json& part) { return text_of(part, "class") == "SUBQUERY"; })) {
    throw Error(ErrorKind::kUsage, "bad_query", formatted("{} cannot have a subquery", option),
                "Compute it as a column with --sql, and test that column.");
  }
  if (any_part(tree, [](const Json& part) {
        return std::ranges::count(std::array{"STAR", "POSITIONAL_REFERENCE", "PARAMETER"}, text_of(part, "class")) > 0;
      }))
    throw Error(ErrorKind::kUsage, "bad_query", formatted("{} must name each column, and give each value", option),
                "Use no COLUMNS(...), #1 or ? in it.");
  return conjuncts(tree);
}

/// In lower case, every name that could be a column: `a.b` may be that column, or a member of column `a`.
std::set<std::string> possible_columns(const Json& tree) {
  std::set<std::string> names;
  walk(tree, [&](const Json& part) {
    if (text_of(part, "class") == "COLUMN_REF" && lower(part["column_names"][0].get<std::string>()) != "current_date")
      names.insert(lower(part["column_names"][0].get<std::string>()));
    if (!dot_call_column(part).empty()) names.insert(dot_call_column(part));
    return true;
  });
  return names;
}

std::string all_of(Database& database, const std::vector<Json>& tests) {
  std::string text = "true";
  for (const Json& test : tests) text += formatted(" AND ({})", expression_text(database, test));
  return text;
}

/// Throws what is wrong with a condition, under the option's name.
void check_condition(Database& database, const std::vector<Json>& tests, const std::string& from, const Schema& columns,
                     const std::string& option) {
  try {
    std::ignore = database.describe(formatted("SELECT 1 FROM {} WHERE {}", from, all_of(database, tests)));
  } catch (const Error& error) {
    if (error.code() != "bad_query") throw;
    for (const std::string& name : possible_columns(tests)) {
      if (lower(error.what()).find(formatted("column \"{}\"", name)) != std::string::npos)
        std::ignore = require_column(columns, name, option);
    }
    throw Error(error.kind(), error.code(), formatted("{}: {}", option, error.what()));
  }
}

}  // namespace

struct Conditions::Trees {
  std::vector<Json> where;  ///< Those that the paths have not settled.
  std::vector<Json> test;
};

Conditions::Conditions(Database& database, const std::string& where, const std::string& test_where)
    : database_(database),
      trees_(std::make_unique<Trees>(parse_condition(database, where, "--where"),
                                     parse_condition(database, test_where, "--test-where"))) {}

Conditions::~Conditions() = default;

void Conditions::prune(std::vector<Source>& sources, const ReadOptions& options) {
  std::map<std::string, std::pair<std::string, size_t>>
      keys;  // By lower case: the spelling, and the files that have it.
  PathColumns columns(options);
  for (const Source& source : sources) {
    columns.add(source);
    for (const auto& [key, value] : source.path_values) {
      auto& [spelling, files] = keys.try_emplace(lower(key), key, 0).first->second;
      files += spelling == key ? 1 : 0;
    }
  }
  std::erase_if(keys, [&](const auto& key) { return key.second.second != sources.size(); });
  const auto settled = std::ranges::stable_partition(trees_->where, [&](const Json& test) {
    const std::set<std::string> names = possible_columns(test);
    return names.empty() || !std::ranges::all_of(names, [&](const std::string& name) { return keys.contains(name); });
  });
  if (settled.empty()) return;
  const std::vector<Json> tests(settled.begin(), settled.end());
  trees_->where.erase(settled.begin(), settled.end());

  std::vector<ColumnPlan> plans;
  std::vector<std::string> names;
  for (const std::string& name : possible_columns(tests)) {
    const FileColumn column = columns.column(keys.at(name).first);
    ColumnPlan& plan = plans.emplace_back(column, column.column, false);
    for (const auto& [typed, type] : options.types) {
      if (lower(typed) == name) plan.target.type = parse_type(type).value();
    }
    names.push_back(identifier(name));
  }
  std::map<std::string, size_t> places;
  std::vector<std::string> rows;
  std::vector<size_t> source_rows;
  for (const Source& source : sources) {
    std::string values;
    for (const ColumnPlan& plan : plans) values += path_literal(plan, options, source) + ", ";
    const auto [place, is_new] = places.try_emplace(values, rows.size());
    if (is_new) rows.push_back(formatted("({}{}::BIGINT)", values, rows.size()));
    source_rows.push_back(place->second);
  }
  const std::string from = formatted("(VALUES {}) AS t({}, \"headrace row\")", join(rows, ", "), join(names, ", "));
  check_condition(database_, tests, from, {}, "--where");
  std::set<size_t> passing;
  for (const Database::Row& row :
       database_.rows(formatted("SELECT \"headrace row\" FROM {} WHERE {}", from, all_of(database_, tests))))
    passing.insert(std::stoul(row[0].value()));
  if (passing.empty()) {
    throw Error(ErrorKind::kData, "no_rows", formatted("--where leaves none of the {}", plural(sources.size(), "file")),
                formatted("Check the condition against their folders, from {} to {}.", sources.front().name,
                          sources.back().name));
  }
  std::vector<Source> kept;
  for (size_t s = 0; s < sources.size(); ++s) {
    if (passing.contains(source_rows[s])) kept.push_back(std::move(sources[s]));
  }
  sources = std::move(kept);
}

std::set<std::string> Conditions::columns() const {
  std::set<std::string> names = possible_columns(trees_->where);
  names.merge(possible_columns(trees_->test));
  return names;
}

std::string Conditions::rising_column() const {
  if (trees_->test.size() != 1) return "";
  const Json& test = trees_->test[0];
  const std::string type = text_of(test, "type");
  const bool rises = type.starts_with("COMPARE_GREATERTHAN");
  if (!rises && !type.starts_with("COMPARE_LESSTHAN")) return "";
  const Json& column = test[rises ? "left" : "right"];
  const bool is_plain =
      text_of(column, "class") == "COLUMN_REF" && possible_columns(test[rises ? "right" : "left"]).empty();
  return is_plain ? join(column["column_names"].get<std::vector<std::string>>(), ".") : "";
}

void Conditions::mark(Context& context, FileStore& store, const FileTable& table, RowMarks& marks,
                      std::vector<size_t> files) {
  if ((trees_->where.empty() && trees_->test.empty()) || table.files().empty()) {
    database_.stop();
    return;
  }
  std::set<std::string> wanted = columns();
  wanted.insert("");  // An empty set would stage every column.
  TableView view(context, store, table, wanted, files);
  if (files.empty()) files = view.all_files();
  view.verify(files);
  std::vector<std::tuple<size_t, size_t, uint64_t>> partitions;  // File, index and rows.
  for (const size_t file : files) {
    size_t index = 0;
    for (const TableView::Piece& piece : view.pieces(file)) {
      const uint64_t step = partition_rows(table.files()[file].columns->width);
      for (uint64_t first = 0; first < piece.rows || first == 0; first += step)
        partitions.emplace_back(file, index++, std::min(step, piece.rows - first));
    }
  }
  std::erase_if(partitions, [](const auto& partition) { return std::get<2>(partition) == 0; });

  database_.widen();
  database_.set_manner(true, false);
  std::string from = formatted("({})", view.select(files));
  for (const Column& column : table.schema()) {  // Only other files may have it.
    const auto has_it = [&](size_t file) { return find_file_column(table.file_columns(file), column.name) != nullptr; };
    if (wanted.contains(lower(column.name)) && std::ranges::none_of(files, has_it))
      from = formatted("(SELECT *, NULL AS {} FROM {})", identifier(column.name), from);
  }
  check_condition(database_, trees_->where, from, table.all_columns(), "--where");
  check_condition(database_, trees_->test, from, table.all_columns(), "--test-where");
  context.begin("filtering", static_cast<double>(view.rows(files)));
  std::vector<Mark> pending;
  auto next = partitions.begin();
  context.timed("filter", [&] {
    database_.bytes(
        formatted("SELECT (CASE WHEN ({}) IS NOT TRUE THEN {} WHEN {} THEN {} ELSE {} END)::UTINYINT FROM {}",
                  all_of(database_, trees_->where), static_cast<int>(Mark::kOut),
                  trees_->test.empty() ? "false" : all_of(database_, trees_->test), static_cast<int>(Mark::kTest),
                  static_cast<int>(Mark::kIn), from),
        [&](ByteView bytes) {
          const auto* first = reinterpret_cast<const Mark*>(bytes.data());
          pending.insert(pending.end(), first, first + bytes.size());
          for (; next != partitions.end() && pending.size() >= std::get<2>(*next); ++next) {
            const auto [file, index, rows] = *next;
            marks.set(file, index, std::span(pending).first(rows));
            pending.erase(pending.begin(), pending.begin() + static_cast<ptrdiff_t>(rows));
          }
          context.advance(static_cast<double>(bytes.size()), bytes.size());
        });
  });
  database_.stop();
  view.check_unchanged(files);
  if (next != partitions.end() || !pending.empty()) {
    throw Error(ErrorKind::kUsage, "bad_query", "a condition does not give one answer for each row",
                "Use only functions of a single row in it.");
  }
}

}  // namespace headrace::sql
