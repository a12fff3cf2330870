#include "sql/query.h"

#include "runtime/parallel_stage.h"
#include "sql/joins.h"
#include "sql/query_inputs.h"
#include "sql/repeatable.h"
#include "sql/target_leak.h"

namespace headrace::sql {
namespace {

using Use = QueryRequest::Use;

/// A join with more rows than this on its left side is measured on a sample.
constexpr uint64_t kMaxMeasuredRows = 1U << 21;
constexpr uint64_t kSampleRows = 1U << 16;

/// The metadata that is cached with a result.
struct ResultNote {
  uint64_t rows = 0;
  std::vector<JoinCounts> joins;
  /// A hash of the rows in order, set if another run might give different rows. It enters the keys of decoded blocks,
  /// so blocks of different results never mix, while a checkpoint stays valid if a rerun gives the same rows.
  std::string rows_hash;

  void fields(auto& archive) { archive(rows, joins, rows_hash); }
};

std::string hash_of_rows(Database& database, const Path& path, size_t columns) {
  std::vector<std::string> cells;
  for (size_t c = 1; c <= columns; ++c) cells.push_back(formatted("c{}", c));
  database.set_run_settings({});
  return database.value(
      formatted("SELECT sum(hash(hash({0})::VARCHAR || ' ' || file_row_number))::VARCHAR FROM {1} AS t({0})",
                join(cells, ", "), read_parquet({&path, 1})));
}

/// Whether the reader of a result would get a column of this type wrong unless it is converted.
bool needs_conversion(const std::string& type, Use use) {
  if (use == Use::kParquet) return false;
  if (type == "UUID" || type == "INTERVAL" || type == "BIT" || type == "BIGNUM") return true;
  if (use != Use::kText) return false;
  return type.find("UUID") != std::string::npos || type.find("INTERVAL") != std::string::npos ||
         type.starts_with("UNION") || type.starts_with("TIME") || type == "DATE";
}

/// Returns a select list that casts the types that Parquet, or the reader of the result, would get wrong.
std::vector<std::string> stored_cells(const std::vector<ResultColumn>& columns, Use use, bool wide_integers) {
  std::vector<std::string> cells;
  for (const ResultColumn& column : columns) {
    std::string cell = formatted("t.c{}", cells.size() + 1);
    if (use == Use::kPrinted) {
      cells.push_back(formatted("{}::VARCHAR AS {}", cell, identifier(column.name)));
      continue;
    }
    if (column.type.ends_with("HUGEINT")) cell += wide_integers ? "::DECIMAL(38, 0)" : "::BIGINT";
    if (needs_conversion(column.type, use))
      cell = column.type == "INTERVAL" && use == Use::kModel ? formatted("epoch({})", cell) : cell + "::VARCHAR";
    cells.push_back(formatted("{} AS {}", cell, identifier(column.name)));
  }
  return cells;
}

std::string select_cells(const std::vector<std::string>& cells, const std::string& query) {
  return formatted("SELECT {} FROM {}", join(cells, ", "), by_position(query, cells.size()));
}

}  // namespace

class Query::State {
 public:
  State(Context& context, Store& store, FileStore& files, Database& database, QueryRequest given)
      : request(std::move(given)),
        functions(database),
        query(database, functions, request.text, request.what),
        inputs(context, store, files, database, request, query),
        context_(context),
        store_(store),
        files_(files),
        database_(database) {
    database.check(query.text());
    columns = database.describe(select_all(query.text()));
    check_types();
    choose_caching();
  }

  std::optional<std::string> as_plain_scan() {
    const bool filters = any_part(query.tree(), [](const Json& part) { return has(part, "where_clause"); });
    if (!query.is_plain_scan(query.tree()) || filters || !query.volatility().empty()) return std::nullopt;
    report.caching = QueryReport::Caching::kNone;
    report.reason = "it only scans, which is as quick as reading it back";
    prepare_tables({});
    inputs.remember();
    return select_cells(stored_cells(columns, request.use, true), select_all(query.text()));
  }

  std::vector<Source> run() {
    const Digest common = digest_of(functions.version(), query.tree().dump(), request.use, inputs.digest(per_file_));
    std::vector<Part> parts(per_file_ != nullptr ? per_file_->table.files().size() : 1);
    const bool is_kept = report.caching != QueryReport::Caching::kNone;
    run_tasks(context_, {parts.size(), 2 * kMiB, "SQL"}, [&](size_t p) {
      parts[p].id = {EntryKind::kResult,
                     per_file_ != nullptr ? digest_of(common, per_file_->table.files()[p].key) : common};
      if (!is_kept) return;
      parts[p].stored = files_.find(parts[p].id, FileStore::Check::kEveryByte);
      if (parts[p].stored) return;
      parts[p].stored = files_.find(for_target(parts[p].id), FileStore::Check::kEveryByte);
      if (parts[p].stored) parts[p].id = for_target(parts[p].id);
    });
    std::vector<size_t> missing;
    for (size_t p = 0; p < parts.size(); ++p) {
      if (!parts[p].stored) missing.push_back(p);
    }
    if (!missing.empty()) {
      prepare_tables(per_file_ != nullptr ? std::optional(missing) : std::nullopt);
      context_.timed("sql", [&] { build(parts, missing); });
    }
    inputs.remember();
    return finish(parts);
  }

  /// Runs a query that yields one boolean on the same tables, unless the cache has its answer.
  std::optional<bool> answer(const std::string& question) {
    const std::function<std::optional<bool>()> ask = [&] {
      prepare_tables({});
      return database_.binds(question) ? std::optional(database_.value(question) == "true") : std::nullopt;
    };
    if (report.caching == QueryReport::Caching::kNone) return ask();
    return store_.get_or_build_value(
        {EntryKind::kSummary, digest_of(functions.version(), question, inputs.digest(nullptr))},
        "the ties in a query's order", ask);
  }

  const QueryRequest request;
  const Functions functions;
  const ParsedQuery query;
  QueryInputs inputs;
  std::vector<ResultColumn> columns;
  QueryReport report;

  Context& context() { return context_; }
  Database& database() { return database_; }

 private:
  struct Part {
    EntryId id;
    std::optional<StoredFile> stored;
  };

  /// Returns the cache entry for a result whose row order depends on which column is the target.
  [[nodiscard]] EntryId for_target(const EntryId& id) const {
    return {id.kind, digest_of(id.key, lower(request.target))};
  }

  /// Checks that --types names columns of the tables. For a model it may also name columns of the result.
  void check_types() const {
    if (request.use == Use::kModel) return;
    std::set<std::string> names;
    for (const NamedTable& table : inputs.tables()) {
      for (const Column& column : table.table.all_columns()) names.insert(column.name);
    }
    Schema all;
    for (const std::string& name : names) all.push_back({name});
    for (const auto& [name, type] : request.read.types) {
      if (std::ranges::count(names, lower(name), lower) == 0 && find_columns(all, name).empty())
        std::ignore = require_column(all, name, "[--types]"_msg);
    }
  }

  /// Chooses between caching per file, as a whole, or not at all. The choice depends only on the query and the data,
  /// because the model depends on where the result's files end.
  void choose_caching() {
    for (NamedTable& table : inputs.tables()) {
      if (main_ == nullptr || table.bytes() > main_->bytes()) main_ = &table;
    }
    for (NamedTable& table : inputs.tables()) {  // A growing table may still be smaller than what it is joined to.
      if (main_->table.files().size() == 1 && table.table.files().size() > 1 &&
          query.obstacle_to_rows(lower(table.name)).empty())
        main_ = &table;
    }
    report.reason = inputs.is_untracked() ? "what it reads cannot be told from its text" : query.volatility();
    report.caching = report.reason.empty() ? QueryReport::Caching::kWhole : QueryReport::Caching::kNone;
    if (main_ == nullptr || main_->table.files().empty()) {
      main_ = nullptr;
      if (report.reason.empty()) report.reason = "it reads no --table";
      return;
    }
    if (report.reason.empty()) report.reason = obstacle_to_per_file_runs();
    if (!report.reason.empty()) return;
    report.caching = QueryReport::Caching::kPerFile;
    per_file_ = main_;
  }

  /// Returns why the query should not run on each file of the main table separately, or "" if it should.
  [[nodiscard]] std::string obstacle_to_per_file_runs() const {
    if (std::string obstacle = query.obstacle_to_rows(lower(main_->name)); !obstacle.empty()) return obstacle;
    const uint64_t file_count = main_->table.files().size();
    const uint64_t file_bytes = main_->bytes() / file_count;
    if (request.is_one_result && file_count > 1) return "one result is wanted";
    // Each file's run reads the lookup tables again. Training is repeated as files arrive, so it can afford more.
    const uint64_t max_lookup_bytes = std::max(4 * kMiB, request.use == Use::kModel ? 8 * file_bytes : file_bytes / 4);
    if (inputs.bytes(main_) > max_lookup_bytes && file_count > 1)
      return formatted("its other tables are too large to read again for each file of {}", quote(main_->name));
    if (file_count > 1000 && file_bytes < 64 * kKiB)
      return formatted("{} has too many tiny files to query one by one", quote(main_->name));
    return "";
  }

  /// Verifies the staged copies that are about to be read, and defines the views. If `main_files` is given, only those
  /// files of the main table are verified.
  void prepare_tables(const std::optional<std::vector<size_t>>& main_files) {
    database_.narrow();
    for (NamedTable& table : inputs.tables())
      table.view.verify(&table == main_ && main_files ? *main_files : table.view.all_files());
    database_.widen();
    for (NamedTable& table : inputs.tables())
      table.define(database_,
                   &table == main_ && main_files ? std::vector{main_files->front()} : table.view.all_files());
  }

  /// Implements JoinMeter::Sampler.
  double define_sample(const std::string& name, const std::string& view) {
    for (const NamedTable& table : inputs.tables()) {
      const uint64_t rows = lower(table.name) == name ? table.view.rows(table.shown) : 0;
      if (rows <= kMaxMeasuredRows) continue;
      database_.define(view, table.view.select_sample(table.shown, kSampleRows));
      return static_cast<double>(rows) / std::stod(database_.value("SELECT count(*) FROM " + identifier(view)));
    }
    return 1;
  }

  Bytes run_once(const RepeatableQuery& repeatable, JoinMeter& meter, const Path& path) {
    ResultNote note;
    const bool is_numbered = !repeatable.numbered_table.empty();
    const std::vector<size_t> shown = main_ != nullptr ? main_->shown : std::vector<size_t>();
    database_.set_run_settings({.keeps_order = false, .ignores_statistics = repeatable.settings.ignores_statistics});
    note.joins =
        meter.measure([&](const std::string& table, const std::string& view) { return define_sample(table, view); },
                      [&](const JoinCounts& join) {
                        if (!join.explodes() || warned_.contains(join.index)) return;
                        warned_.insert(join.index);
                        warn_of_join(context_, join);
                      });
    if (is_numbered) main_->define(database_, shown, true);
    database_.set_run_settings(repeatable.settings);
    const auto copy = [&](bool wide_integers) {
      const std::vector<std::string> cells = stored_cells(columns, request.use, wide_integers);
      const uint64_t likely_rows = main_ != nullptr ? main_->view.rows(shown) : 0;
      return copy_sorted(context_, files_, database_,
                         {select_cells(cells, repeatable.text), repeatable.unsorted, cells, likely_rows}, path);
    };
    try {
      note.rows = copy(false);
    } catch (const Error& error) {
      inputs.check_unchanged();
      if (std::string_view(error.what()).find("INT128 with value") == std::string_view::npos) throw;
      note.rows = copy(true);
    }
    inputs.check_unchanged();
    const bool may_vary = repeatable.settings.is_serial || report.caching == QueryReport::Caching::kNone;
    if (may_vary && request.use == Use::kModel) note.rows_hash = hash_of_rows(database_, path, columns.size());
    return serialise(note);
  }

  void build(std::vector<Part>& parts, const std::vector<size_t>& missing) {
    JoinMeter meter(database_, query);
    const std::vector<size_t> shown = main_ != nullptr ? main_->shown : std::vector<size_t>();
    const RowOrder order{main_ != nullptr ? lower(main_->name) : "", request.target,
                         [&](bool numbered) { main_->define(database_, shown, numbered); }};
    const RepeatableQuery repeatable = make_repeatable(
        database_, functions, query, columns, request.use == Use::kModel ? std::optional(order) : std::nullopt);
    context_.begin("querying", static_cast<double>(missing.size()));
    for (const size_t p : missing) {
      if (repeatable.order_depends_on_target) parts[p].id = for_target(parts[p].id);
      const auto make = [&](const Path& path) {
        database_.widen();
        if (main_ != nullptr) main_->define(database_, per_file_ != nullptr ? std::vector{p} : shown);
        return run_once(repeatable, meter, path);
      };
      if (report.caching == QueryReport::Caching::kNone) {
        const Path path = files_.work_folder().new_path(".parquet");
        parts[p].stored = {path, make(path), true};
      } else {
        parts[p].stored = files_.get_or_build(parts[p].id, name_of(p), FileStore::Check::kEveryByte, make);
      }
      context_.advance(1, 0);
    }
  }

  [[nodiscard]] std::string name_of(size_t part) const {
    return per_file_ != nullptr ? "the query's rows from " + per_file_->table.files()[part].name : "the query's result";
  }

  [[nodiscard]] std::string change_of(size_t part, const std::vector<std::string>& changes) const {
    if (report.caching == QueryReport::Caching::kNone) return "never reused, as " + report.reason;
    if (per_file_ != nullptr && per_file_->table.files()[part].change != kNotCached)
      return per_file_->table.files()[part].change;
    if (changes.empty()) return "not in the cache for this query and these files";
    return changes.size() == 1 ? changes[0]
                               : formatted("{}, and {}", changes[0], plural(changes.size() - 1, "other change"));
  }

  std::vector<Source> finish(const std::vector<Part>& parts) {
    std::vector<Source> sources;
    std::map<uint64_t, JoinCounts> joins;
    const std::vector<std::string> changes = inputs.changes(per_file_);
    for (size_t p = 0; p < parts.size(); ++p) {
      const StoredFile& stored = parts[p].stored.value();
      const auto note = deserialise<ResultNote>(stored.note);
      report.rows += note.rows;
      const std::string change = stored.is_new ? change_of(p, changes) : kNotCached;
      if (stored.is_new) {
        ++report.cache.files_built;
        report.cache.reasons.push_back(formatted("{}: {}", Path(name_of(p)).filename().string(), change));
      } else {
        ++report.cache.files_reused;
      }
      for (const JoinCounts& join : note.joins) {
        if (const auto [total, is_first] = joins.try_emplace(join.index, join); !is_first) total->second.merge(join);
      }
      sources.push_back({.name = name_of(p),
                         .path = stored.path,
                         .origin = Source::Origin{digest_of(parts[p].id.key, note.rows_hash), change}});
      // Holding the file open keeps it readable even if the cache is removed during the job.
      if (parts.size() <= 128) sources.back().origin->file = std::make_shared<File>(File::open(stored.path));
    }
    for (const auto& [index, join] : joins) {
      if (!warned_.contains(index)) warn_of_join(context_, join);
      report.joins.push_back(join);
      if (join.added_rows > join.rows) context_.profiler().raise("skewed_rows", static_cast<double>(join.added_rows));
    }
    return sources;
  }

  Context& context_;
  Store& store_;
  FileStore& files_;
  Database& database_;
  /// The table whose row order the result may keep. It is usually the largest.
  NamedTable* main_ = nullptr;
  NamedTable* per_file_ = nullptr;  ///< The same table, if the query runs on each of its files.
  std::set<uint64_t> warned_;       ///< The indices of the joins that have had a warning.
};

Query::Query(Context& context, Store& store, FileStore& files, Database& database, QueryRequest request)
    : state_(std::make_unique<State>(context, store, files, database, std::move(request))) {}

Query::~Query() = default;

const std::vector<ResultColumn>& Query::columns() const { return state_->columns; }

const QueryReport& Query::report() const { return state_->report; }

std::vector<std::pair<const FileTable*, std::map<size_t, std::set<size_t>>>> Query::tables() const {
  std::vector<std::pair<const FileTable*, std::map<size_t, std::set<size_t>>>> tables;
  for (const NamedTable& table : state_->inputs.tables())
    tables.emplace_back(&table.table, table.view.partitions_with_bad_rows());
  return tables;
}

const FileTable* Query::find_table(const std::string& name) const {
  for (const NamedTable& table : state_->inputs.tables()) {
    if (lower(table.name) == name) return &table.table;
  }
  return nullptr;
}

void Query::check_leaks(const LeakCheck& check) {
  check_target_leaks(state_->context(), state_->database(), state_->functions, state_->query, check,
                     [&](const std::string& question) { return state_->answer(question); });
}

std::optional<std::string> Query::as_plain_scan() { return state_->as_plain_scan(); }

void Query::check_unchanged() const { state_->inputs.check_unchanged(); }

std::vector<Source> Query::run() { return state_->run(); }

}  // namespace headrace::sql
