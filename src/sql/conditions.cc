#include "sql/conditions.h"

#include <numeric>
#include "io/path_columns.h"
#include "io/probe.h"
#include "io/source/file_names.h"
#include "runtime/parallel_stage.h"
#include "sql/parsed_query.h"
#include "sql/printing.h"
#include "sql/table_view.h"

namespace headrace::sql {
namespace {

/// The parsed value of --where or --test-where.
struct Condition {
  std::string option;
  std::string text;         ///< The user's text in parentheses, or "" if the option was not given.
  std::vector<Json> parts;  ///< The operands of the outermost ANDs.
};

Condition parse_condition(Database& database, const std::string& text, const std::string& option) {
  if (text.empty()) return {option};
  const Json tree = parse_expression(database, text, option);
  if (any_part(tree, [](const Json& part) { return text_of(part, "class") == "SUBQUERY"; })) {
    throw Error(ErrorKind::kUsage, "bad_query", formatted("{} cannot have a subquery", option),
                "Compute it as a column with [--sql], and test that column."_msg);
  }
  const auto is_unnamed = [](const Json& part) {
    const std::string kind = text_of(part, "class");
    return kind == "STAR" || kind == "POSITIONAL_REFERENCE" || kind == "PARAMETER";
  };
  if (any_part(tree, is_unnamed))
    throw Error(ErrorKind::kUsage, "bad_query", formatted("{} must name each column, and give each value", option),
                "Use no COLUMNS(...), #1 or ? in it.");
  // Drop any final semicolon. The line break ends a trailing SQL comment.
  return {option, formatted("({}\n)", text.substr(0, text.find_last_not_of("; \t\r\n") + 1)), conjuncts(tree)};
}

/// Returns every name in `tree` that could be a column, in lower case. For `a.b`, which may be a member of a struct
/// column, that name is `a`.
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

/// Throws an Error that names the option if `condition` is not valid on the table `from`.
void check_condition(Database& database, const Condition& condition, const std::string& from, const Schema& columns) {
  if (condition.text.empty()) return;
  const std::string& option = condition.option;
  try {
    std::ignore = database.describe(formatted("SELECT 1 FROM {} WHERE {}", from, condition.text));
  } catch (const Error& error) {
    if (error.code() != "bad_query") throw;
    for (const std::string& name : possible_columns(condition.parts)) {
      if (lower(error.what()).find(formatted("column \"{}\"", name)) != std::string::npos)
        std::ignore = require_column(columns, name, option);
    }
    throw Error(error.kind(), error.code(), formatted("{}: {}", option, error.marked()));
  }
}

/// Returns the partition keys that every source has in its path, indexed by their lower-case names.
std::map<std::string, std::string> common_keys(std::span<const Source* const> sources) {
  std::map<std::string, size_t> counts;
  for (const Source* source : sources) {
    for (const PathValue& value : source->path_values) ++counts[value.key];
  }
  std::map<std::string, std::string> keys;
  for (const auto& [key, count] : counts) {
    if (count == sources.size()) keys[lower(key)] = key;
  }
  return keys;
}

/// Returns, for each source, whether the values in its path satisfy `condition`. `plans` are the path's columns.
std::vector<bool> test_paths(Database& database, const Condition& condition, const std::vector<ColumnPlan>& plans,
                             const ReadOptions& options, std::span<const Source* const> sources) {
  std::map<std::string, size_t> places;
  std::vector<std::string> rows;
  std::vector<size_t> source_rows;
  for (const Source* source : sources) {
    std::string values;
    for (const ColumnPlan& plan : plans) values += path_literal(plan, options, *source) + ", ";
    const auto [place, is_new] = places.try_emplace(values, rows.size());
    if (is_new) rows.push_back(formatted("({}{}::BIGINT)", values, rows.size()));
    source_rows.push_back(place->second);
  }
  std::string names;
  for (const ColumnPlan& plan : plans) names += identifier(plan.target.name) + ", ";
  const std::string from = formatted("(VALUES {}) AS t({}\"headrace row\")", join(rows, ", "), names);
  check_condition(database, condition, from, {});
  std::set<size_t> passing;
  for (const Database::Row& row :
       database.rows(formatted("SELECT \"headrace row\" FROM {} WHERE {}", from, condition.text)))
    passing.insert(std::stoul(row[0].value()));
  std::vector<bool> passes;
  for (const size_t row : source_rows) passes.push_back(passing.contains(row));
  return passes;
}

/// Returns the conjunction of the parts of --where that refer only to the partition keys in `keys`.
Condition condition_on_keys(Database& database, const Condition& where,
                            const std::map<std::string, std::string>& keys) {
  Condition chosen{where.option, "true"};
  for (const Json& part : where.parts) {
    const std::set<std::string> names = possible_columns(part);
    if (names.empty() || !std::ranges::all_of(names, [&](const std::string& name) { return keys.contains(name); }))
      continue;
    try {
      chosen.text +=
          " AND " + (where.parts.size() == 1 ? where.text : formatted("({})", expression_text(database, part)));
      chosen.parts.push_back(part);
    } catch (const Unprintable&) {
      continue;  // Skipping a part is safe, since every row is tested later.
    }
  }
  return chosen;
}

/// Returns the lower-case names of the columns stored in `files`. A stored column overrides a folder of the same name.
std::set<std::string> own_columns(Context& context, Store& store, std::vector<Source> files,
                                  const ReadOptions& options) {
  // Path values that have a declared type come from a table's log or from headrace, so no column overrides them.
  std::erase_if(files, [](const Source& file) {
    return std::ranges::none_of(file.path_values, &std::string::empty, &PathValue::sql_type);
  });
  // A request for every remote file would cost as much as pruning saves, so only the first and last are read.
  if (files.size() > 2 && files[0].remote) files.erase(files.begin() + 1, files.end() - 1);
  if (files.empty()) return {};
  const auto ignoring_bad_data = [](const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      // A file that cannot be read need not stop a job that has no use for it.
      if (error.kind() != ErrorKind::kData || error.code() == "remote_failed") throw;
    }
  };
  Digest key = digest_of(std::string("own columns"), reading_digest(options));
  for (Source& file : files) {
    ignoring_bad_data([&] { file.observe(context); });
    key = digest_of(key, file.name, file.stamp, file.version);
  }
  return store.get_or_build_value<std::set<std::string>>({EntryKind::kLayout, key}, folder_of(files[0].name), [&] {
    std::set<std::string> names;
    for (const Source& file : files) {
      ignoring_bad_data([&] {
        for (const std::string& name : peek_column_names(context, file, options)) names.insert(lower(name));
      });
    }
    return names;
  });
}

/// Returns whether the paths of `files` alone show that all their rows satisfy --where.
bool passes_by_paths(Database& database, const Condition& where, const FileTable& table,
                     const std::vector<size_t>& files) {
  const std::set<std::string> names = possible_columns(where.parts);
  std::vector<ColumnPlan> plans;
  std::vector<const Source*> sources;
  for (const size_t file : files) {
    const ReadJob job = table.read_job(file);
    plans.clear();
    std::ranges::copy_if(job.plans, std::back_inserter(plans), [&](const ColumnPlan& plan) {
      return plan.is_from_path() && names.contains(lower(plan.target.name));
    });
    if (plans.size() != names.size() || names.empty()) return false;
    sources.push_back(&job.source);
  }
  const std::map<std::string, std::string> keys = common_keys(sources);
  if (!std::ranges::all_of(names, [&](const std::string& name) { return keys.contains(name); })) return false;
  return std::ranges::all_of(test_paths(database, where, plans, table.read_job(0).options, sources), std::identity());
}

struct PartitionRows {
  size_t file = 0;
  size_t index = 0;  ///< The partition's index within the file.
  uint64_t rows = 0;
};

/// Lists the partitions of `files` that have rows, in the order in which `view` selects them.
std::vector<PartitionRows> nonempty_partitions(const FileTable& table, const TableView& view,
                                               const std::vector<size_t>& files) {
  std::vector<PartitionRows> partitions;
  for (const size_t file : files) {
    size_t index = 0;
    for (const TableView::Piece& piece : view.pieces(file)) {
      const uint64_t step = partition_rows(table.files()[file].columns->width);
      for (uint64_t first = 0; first < piece.rows || first == 0; first += step)
        partitions.push_back({file, index++, std::min(step, piece.rows - first)});
    }
  }
  std::erase_if(partitions, [](const PartitionRows& partition) { return partition.rows == 0; });
  return partitions;
}

}  // namespace

struct Conditions::Parsed {
  Condition where;
  Condition test;
};

Conditions::Conditions(Database& database, const std::string& where, const std::string& test_where)
    : database_(database),
      parsed_(std::make_unique<Parsed>(parse_condition(database, where, "[--where]"_msg),
                                       parse_condition(database, test_where, "[--test-where]"_msg))) {}

Conditions::~Conditions() = default;

void Conditions::prune(Context& context, Store& store, std::vector<Source>& sources, const ReadOptions& options) {
  std::vector<const Source*> all;
  for (const Source& source : sources) all.push_back(&source);
  const std::map<std::string, std::string> keys = common_keys(all);
  const Condition condition = condition_on_keys(database_, parsed_->where, keys);
  if (condition.parts.empty()) return;
  PathColumns columns(options);
  for (const Source& source : sources) columns.add(source);
  const std::set<std::string> names = possible_columns(condition.parts);
  std::vector<ColumnPlan> plans;
  for (const std::string& name : names) {
    const FileColumn column = columns.column(keys.at(name));
    ColumnPlan& plan = plans.emplace_back(column, column.column, false, column.type_as_stored());
    if (options.nulls) plan.source.rules.value_words = 0;
    plan.source.spelling.date_formats = options.date_formats;
    if (const std::optional<std::string> type = given_type(options.types, name))
      plan.sql_type = parse_type(*type).value();
  }
  std::vector<bool> is_kept(sources.size(), false);
  std::exception_ptr failure;
  try {
    is_kept = test_paths(database_, condition, plans, options, all);
  } catch (const Error& error) {
    // The condition may be meant for the files' own column, which can have another type.
    if (error.kind() != ErrorKind::kUsage && error.kind() != ErrorKind::kData) throw;
    failure = std::current_exception();
  }

  std::map<std::string, size_t> folder_places;
  std::vector<std::vector<size_t>> folders;  // For each folder, the files that would be pruned.
  for (size_t s = 0; s < sources.size(); ++s) {
    if (is_kept[s]) continue;
    const auto [place, is_new] = folder_places.try_emplace(folder_of(sources[s].name), folders.size());
    if (is_new) folders.emplace_back();
    folders[place->second].push_back(s);
  }
  std::vector<uint8_t> has_column(folders.size());
  run_tasks(context, {folders.size(), 8 * kMiB}, [&](size_t f) {
    std::vector<Source> files;
    for (const size_t s : folders[f]) files.push_back(sources[s]);
    const std::set<std::string> own = own_columns(context, store, std::move(files), options);
    has_column[f] = std::ranges::any_of(names, [&](const std::string& name) { return own.contains(name); }) ? 1 : 0;
  });
  if (failure && std::ranges::count(has_column, 1) == 0) std::rethrow_exception(failure);
  if (failure) return;
  std::vector<Source> kept;
  for (size_t s = 0; s < sources.size(); ++s) {
    if (is_kept[s] || has_column[folder_places.at(folder_of(sources[s].name))] != 0)
      kept.push_back(std::move(sources[s]));
  }
  if (kept.empty()) {
    throw Error(ErrorKind::kData, "no_rows",
                formatted("[--where] leaves none of the {}"_msg, plural(sources.size(), "file")),
                formatted("Check the condition against their folders, from {} to {}.", sources.front().name,
                          sources.back().name));
  }
  sources = std::move(kept);
}

std::set<std::string> Conditions::columns() const {
  std::set<std::string> names = possible_columns(parsed_->where.parts);
  names.merge(possible_columns(parsed_->test.parts));
  return names;
}

std::string Conditions::lower_bound_column() const {
  if (parsed_->test.parts.size() != 1) return "";
  const Json& test = parsed_->test.parts[0];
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
  const auto& [where, test] = *parsed_;
  if (files.empty()) {
    files.resize(table.files().size());
    std::iota(files.begin(), files.end(), 0);
  }
  const bool keeps_every_row =
      files.empty() || (test.text.empty() && (where.text.empty() || passes_by_paths(database_, where, table, files)));
  if (keeps_every_row) {
    database_.stop();
    return;
  }
  std::set<std::string> wanted = columns();
  wanted.insert("");  // An empty set would stage every column.
  TableView view(context, store, table, wanted, files);
  view.verify(files);
  const std::vector<PartitionRows> partitions = nonempty_partitions(table, view, files);

  database_.widen();
  database_.set_run_settings({});
  std::string from = formatted("({})", view.select(files));
  for (const Column& column : table.schema()) {  // A column that only other files have reads as NULL.
    const auto has_it = [&](size_t file) { return find_file_column(table.file_columns(file), column.name) != nullptr; };
    if (wanted.contains(lower(column.name)) && std::ranges::none_of(files, has_it))
      from = formatted("(SELECT *, NULL AS {} FROM {})", identifier(column.name), from);
  }
  check_condition(database_, where, from, table.all_columns());
  check_condition(database_, test, from, table.all_columns());
  context.begin("filtering", static_cast<double>(view.rows(files)));
  std::vector<Mark> pending;
  auto next = partitions.begin();
  context.timed("filter", [&] {
    database_.bytes(
        formatted("SELECT (CASE WHEN ({}) IS NOT TRUE THEN {} WHEN {} THEN {} ELSE {} END)::UTINYINT FROM {}",
                  where.text.empty() ? "true" : where.text, static_cast<int>(Mark::kOut),
                  test.text.empty() ? "false" : test.text, static_cast<int>(Mark::kTest), static_cast<int>(Mark::kIn),
                  from),
        [&](ByteView bytes) {
          const auto* first = reinterpret_cast<const Mark*>(bytes.data());
          pending.insert(pending.end(), first, first + bytes.size());
          for (; next != partitions.end() && pending.size() >= next->rows; ++next) {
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
