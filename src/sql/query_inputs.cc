#include "sql/query_inputs.h"

#include "io/locate/discovery.h"
#include "sql/repeatable.h"

namespace headrace::sql {
namespace {

std::string no_rows_of(const std::vector<ResultColumn>& columns) {
  std::vector<std::string> cells;
  for (const ResultColumn& column : columns)
    cells.push_back(formatted("NULL::{} AS {}", column.type, identifier(column.name)));
  return formatted("SELECT {} LIMIT 0", join(cells, ", "));
}

Error unknown_table(const std::string& name, const QueryRequest& request) {
  std::vector<std::string> names;
  for (const auto& [known, locations] : request.tables) names.push_back(known);
  const std::string close = nearest(name, names);
  return {ErrorKind::kUsage, "unknown_table", formatted("{}: there is no table {}", request.what, quote(name)),
          (close.empty() ? "" : formatted("Did you mean {}? ", quote(close))) +
              formatted("To give it, pass [--table {}=PATH].{}"_msg, printable(name),
                        names.empty() ? "" : formatted(" The tables are {}.", quote_list(names)))};
}

}  // namespace

NamedTable::NamedTable(Context& context, Store& store, FileStore& files, std::string view_name,
                       std::vector<Source> sources, const ReadOptions& options)
    : name(std::move(view_name)),
      table(context, store, std::move(sources), options,
            {.shares_types = true, .typing = ColumnRequest::Typing::kStored}, TableUse::kQueried),
      view(context, files, table) {
  if (table.has_implied_roles()) {
    context.warn("unusable_column",
                 formatted("of table {}, SQL sees only the label, weight and tag, and no features", quote(name)));
  }
}

void NamedTable::define(Database& database, std::span<const size_t> chosen, bool numbered) {
  shown.assign(chosen.begin(), chosen.end());
  if (table.files().empty()) {
    columns.clear();
    for (const FileColumn& item : table.file_columns(0)) {
      static constexpr std::array kTypes{"VARCHAR", "BOOLEAN", "BIGINT", "DOUBLE", "TIMESTAMP"};
      const ColumnType type = item.type_as_stored();
      if (!item.is_part)
        columns.push_back({item.column.name, kTypes.at(type <= ColumnType::kTime ? static_cast<size_t>(type) : 0)});
    }
    database.define(name, no_rows_of(columns));
    return;
  }
  if (columns.empty()) columns = database.describe(view.select(view.all_files()));
  const bool differs = shown.size() < table.files().size() && database.describe(view.select(shown)) != columns;
  const std::string rows = view.select(shown, numbered);
  database.define(name, differs ? formatted("({}) UNION ALL BY NAME ({})", no_rows_of(columns), rows) : rows);
}

uint64_t NamedTable::bytes() const {
  uint64_t total = 0;
  for (const TableFile& file : table.files()) total += file.bytes;
  return total;
}

QueryInputs::QueryInputs(Context& context, Store& store, FileStore& files, Database& database,
                         const QueryRequest& request, const ParsedQuery& query)
    : context_(context), store_(store), sees_file_times_(query.sees_file_times()) {
  struct GivenTable {
    std::string name;
    std::vector<std::string> locations;
  };
  std::map<std::string, GivenTable> given;  // Keyed in lower case, since SQL ignores case in names.
  const auto give = [&](const std::string& name, const std::vector<std::string>& locations) {
    const auto entry = given.try_emplace(lower(name), GivenTable{name, locations}).first;
    if (entry->second.name == name) return;
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("two tables are called {}, but for letter case", quote(name)),
                "Give each its own name with [--table]."_msg);
  };
  for (const auto& [name, locations] : request.tables) give(name, locations);
  std::set<std::string> read;
  for (const std::string& name : query.tables()) {
    read.insert(lower(name));
    if (std::ranges::any_of(request.tables, [&](const auto& table) { return lower(table.first) == lower(name); }))
      continue;
    if (name.find_first_of("./") == std::string::npos) throw unknown_table(name, request);
    give(name, {name});
  }
  for (const auto& [folded, table] : given) {
    if (read.contains(folded) || query.reads_unknown()) {
      database.narrow();
      std::vector<Source> sources = find_sources(context, request.named_tables, table.locations);
      if (folded == "data") remove_held_out(context, request.named_tables, request.held_out, sources);
      tables_.emplace_back(context, store, files, table.name, std::move(sources), request.read);
    } else {
      check_unread_inputs(context, request.named_tables, table.locations);
      context.warn("unused_table", formatted("the query does not read the table {}", quote(table.name)));
    }
  }
  check_unread_inputs(context, request.named_tables, {query.unquoted_files().begin(), query.unquoted_files().end()});
  for (const std::string& pattern : query.files()) add_files(database, pattern);
  for (NamedTable& table : tables_) table.define(database, table.view.all_files());
}

void QueryInputs::add_files(Database& database, const std::string& pattern) {
  if (is_url(pattern)) {
    throw Error(ErrorKind::kUsage, "bad_query",
                formatted("DuckDB's own readers cannot reach {}", display_name(pattern)),
                "Give it as [--table NAME=URL], and use that name in the query."_msg);
  }
  const std::vector<Database::Row> paths =
      database.rows(formatted("SELECT file FROM glob({}) ORDER BY file", literal(pattern)));
  is_untracked_ |= paths.empty();
  std::vector<std::string> names;
  for (const Database::Row& row : paths) names.push_back(row[0].value());
  refuse_replaced_files(context_, names);
  for (const Database::Row& row : paths) {
    if (!std::filesystem::is_regular_file(row[0].value())) {
      is_untracked_ = true;
      continue;
    }
    Source source = single_source(context_, row[0].value());
    context_.outputs().check_input(source.name, source.path);
    Freshness freshness(store_, source);
    for (size_t segment = 0; segment < freshness.segments(); ++segment)
      freshness.hash_segment(context_, source, segment);
    files_.emplace_back(std::move(source), std::move(freshness));
  }
}

Digest QueryInputs::digest(const NamedTable* except) const {
  Digest digest;
  for (const NamedTable& table : tables_) {
    digest = digest_of(digest, lower(table.name), table.columns);
    if (&table == except) continue;
    for (const TableFile& file : table.table.files()) digest = digest_of(digest, file.key);
  }
  for (const auto& [source, freshness] : files_)
    digest =
        digest_of(digest, source.path.string(), freshness.content(), sees_file_times_ ? source.stamp.modified_ns : 0);
  return digest;
}

uint64_t QueryInputs::bytes(const NamedTable* except) const {
  uint64_t total = 0;
  for (const NamedTable& table : tables_) total += &table == except ? 0 : table.bytes();
  for (const auto& [source, freshness] : files_) total += source.size();
  return total;
}

std::vector<std::string> QueryInputs::changes(const NamedTable* except) const {
  std::vector<std::string> changes;
  const auto add = [&](const std::string& name, const std::string& change) {
    if (change != kNotCached) changes.push_back(formatted("{}: {}", Path(name).filename().string(), change));
  };
  for (const NamedTable& table : tables_) {
    for (const TableFile& file : table.table.files()) add(file.name, &table == except ? kNotCached : file.change);
  }
  for (const auto& [source, freshness] : files_) add(source.name, freshness.change({}));
  return changes;
}

void QueryInputs::check_unchanged() const {
  for (const NamedTable& table : tables_) table.view.check_unchanged(table.shown);
  for (const auto& [source, freshness] : files_) SourceFile(context_, source).check_unchanged();
}

void QueryInputs::remember() {
  for (NamedTable& table : tables_) table.table.remember(store_);
  for (auto& [source, freshness] : files_) freshness.remember(store_, source, {});
}

}  // namespace headrace::sql
