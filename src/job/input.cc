#include "job/input.h"

#include "base/text.h"
#include "io/locate/discovery.h"
#include "job/cluster/cluster_input.h"

namespace headrace {

namespace {

/// Adjusts `request` so that a column of a query's result is read as it would be without the query, if `table` has a
/// column of the same name.
void follow_table(const FileTable& table, const Schema& result, ColumnRequest& request) {
  const bool needs_every_file = request.presence == ColumnRequest::Presence::kInEveryFile;
  for (const Column& column : result) {
    const bool is_needed = needs_every_file && find_column(request.wanted.value(), column.name) &&
                           find_column(table.schema(), column.name);
    for (size_t f = 0; f < table.files().size(); ++f) {
      if (f > 0 && &table.file_columns(f) == &table.file_columns(f - 1)) continue;
      const FileColumn* item = find_file_column(table.file_columns(f), column.name);
      if (item != nullptr && item->rules.words_are_missing && item->column.type == ColumnType::kInteger)
        request.numbers_with_words.insert(lower(column.name));
      if (item != nullptr && (item->role.zone.has_offsets || !item->role.zone.name.empty()))
        request.zones[lower(column.name)].push_back(item->role.zone);
      if (item != nullptr || !is_needed) continue;
      throw Error(ErrorKind::kData, "missing_column",
                  formatted("{} lacks a column that the model needs: {}", table.files()[f].name, quote(column.name)),
                  "Add it, with empty cells if it is unknown, or pass [--allow-unknown=true]."_msg);
    }
  }
}

}  // namespace

sql::QueryRequest query_request(const Job& job, const std::vector<std::string>& data, const QueryOptions& query,
                                const ReadOptions& read) {
  sql::QueryRequest request{query.sql, "the query", query.tables, read};
  request.named_tables = job.named_tables;
  if (!data.empty()) request.tables["data"].insert(request.tables["data"].end(), data.begin(), data.end());
  if (!query.sql.starts_with('@')) return request;
  request.what = printable(query.sql.substr(1));
  request.text = read_small_text(query.sql.substr(1));
  return request;
}

ReadOptions options_for_result(const ReadOptions& read) {
  return {.format = "parquet",
          .decimal = read.decimal,
          .thousands = read.thousands,
          .nulls = read.nulls,
          .date_order = read.date_order,
          .date_formats = read.date_formats,
          .learned = read.learned};
}

Error no_rows_from_query() {
  return {ErrorKind::kData, "no_rows", "the query gives no rows",
          "Check its WHERE and its joins. [`headrace sql`] shows what each join matches."_msg};
}

Input::Input(Job& job, InputRequest request) : database_(job.context, job.files), marks_(job.context) {
  if (request.query.sql.empty() && !request.query.tables.empty()) {
    throw Error(ErrorKind::kUsage, "missing_option", "[--table] names a table for a query, and there is none"_msg,
                "Pass [--sql], or give the files as DATA."_msg);
  }
  if (request.query.sql.empty() && request.data.empty())
    throw Error(ErrorKind::kUsage, "missing_argument", "the command needs DATA",
                "Name files or folders, or pass [--sql] with [--table]."_msg);
  sql::Conditions conditions(database_, request.query.where, request.test_where);
  lower_bound_column_ = conditions.lower_bound_column();
  if (job.workers) {
    ClusterInput found = open_on_cluster(job, database_, conditions, request);
    const TableDescription& about = found.table;
    table_.emplace(job.context, about.stand_ins(), about.probes, about.read, about.columns, about.use)
        .set_description(serialise(about));
    query_text_ = about.query ? about.query->text : "";
    cluster_query_ = std::move(found.query);
    cluster_bad_rows_ = std::move(found.bad_rows);
    cluster_bad_row_count_ = found.bad_row_count;
    return;
  }
  std::vector<Source> sources =
      request.query.sql.empty() ? find_sources(job.context, job.named_tables, request.data) : run_query(job, request);
  if (!query_) remove_held_out(job.context, job.named_tables, request.held_out, sources);
  std::erase_if(sources, [&](const Source& source) { return request.skipped_files.contains(source.name); });
  conditions.prune(job.context, job.store, sources, request.read);
  database_.narrow();
  const std::set<std::string> tested = conditions.columns();
  for (const std::string& name : tested) {
    if (!request.columns.with_others) request.columns.want_if_present({name});
  }
  request.columns.consulted.insert(tested.begin(), tested.end());
  if (tested.empty()) database_.stop();
  // A condition needs its columns' types, also where the command has no other use for them.
  std::vector<std::string> chosen;
  const auto choose = tested.empty() ? nullptr : request.columns.choose;
  if (choose) {
    request.columns.choose = [&](const Schema& all) {
      chosen = choose(all);
      std::vector<std::string> names = chosen;
      for (const Column& column : all) {
        if (tested.contains(lower(column.name)) || tested.contains(lower(split(column.name, '.').front())))
          names.push_back(column.name);
      }
      return names;
    };
  }
  const bool needs_keys = !request.query.where.empty() && request.use == TableUse::kStreamed;
  table_.emplace(job.context, job.store, std::move(sources), request.read, request.columns,
                 needs_keys ? TableUse::kQueried : request.use);
  conditions.mark(job.context, job.files, *table_, marks_);
  if (choose) table_->keep_only(chosen);
}

std::vector<Source> Input::run_query(Job& job, InputRequest& request) {
  sql::QueryRequest query = query_request(job, request.data, request.query, request.read);
  query.target = request.target.empty() ? request.model_target : request.target;
  query.held_out = request.held_out;
  query_text_ = query.text;
  query_.emplace(job.context, job.store, job.files, database_, std::move(query));

  ReadOptions read = options_for_result(request.read);
  Schema columns;
  for (const sql::ResultColumn& column : query_->columns()) columns.push_back({column.name});
  std::ranges::sort(columns, {}, &Column::name);
  const auto check_known = [&](const std::string& name, const char* option) {
    const bool may_be_struct_member = name.find('.') != std::string::npos;
    if (!may_be_struct_member) std::ignore = require_column(columns, name, option);
  };
  if (!request.target.empty()) check_known(request.target, "[--target]"_msg);
  for (const std::string& name : request.columns.unused) {
    if (!request.columns.wanted) check_known(name, "[--drop]"_msg);
  }
  for (const auto& [name, type] : request.read.types) {
    const auto tables = query_->tables();
    const bool is_in_table = std::ranges::any_of(
        tables, [&](const auto& table) { return !find_columns(table.first->all_columns(), name).empty(); });
    const bool is_in_result = !find_columns(columns, name).empty();
    if (!is_in_table && !is_in_result && !request.columns.wanted) check_known(name, "[--types]"_msg);
    if (!is_in_table || is_in_result) read.types[name] = type;
  }
  request.read = read;
  for (const auto& [table, partitions] : query_->tables()) follow_table(*table, columns, request.columns);

  std::vector<Source> sources = query_->run();
  if (query_->report().rows == 0 && request.use == TableUse::kCached) throw no_rows_from_query();
  return sources;
}

std::optional<QueryReport> Input::query_report() const { return query_ ? query_->report() : cluster_query_; }

std::optional<std::string> Input::file_with_label_like_nulls(const std::string& column) const {
  if (!query_) return std::nullopt;
  for (const auto& [table, partitions] : query_->tables()) {
    for (size_t f = 0; f < table->files().size(); ++f) {
      for (const ColumnPlan& plan : table->read_job(f).plans) {
        const bool loses_words = plan.source.has_label_like_nulls && (plan.source.rules.value_words & kWordNa) == 0;
        if (loses_words && lower(plan.target.name) == lower(column)) return table->files()[f].name;
      }
    }
  }
  return std::nullopt;
}

void Input::check_query_for_leaks(Context& context, sql::LeakCheck check, const std::vector<std::string>& dropped) {
  if (query_text_.empty()) return;
  for (const Column& column : table().all_columns()) check.features.insert(lower(column.name));
  for (const std::string& name : dropped) check.features.erase(lower(name));
  check.features.erase(check.target);
  if (query_) {
    query_->check_leaks(check);
  } else {
    const sql::Functions functions(database_);
    const sql::ParsedQuery parsed(database_, functions, query_text_, "the query");
    sql::check_target_leaks(context, database_, functions, parsed, check,
                            [](const std::string&) { return std::nullopt; });
  }
  database_.stop();
}

ReadOptions::Learned Input::conventions() const {
  DetectedConventions shown;
  table().collect_conventions(shown);
  if (query_) {
    for (const auto& [source, partitions] : query_->tables()) source->collect_conventions(shown);
  }
  ReadOptions::Learned learned;
  if (shown.decimals.size() == 1) learned.decimal = *shown.decimals.begin();
  if (shown.date_orders.size() == 1) learned.date_order = *shown.date_orders.begin() == kDayFirst ? "dmy" : "mdy";
  return learned;
}

void Input::list_bad_rows(BadRowsFile& file) const {
  file.append(cluster_bad_rows_, cluster_bad_row_count_);
  if (!query_) return;
  for (const auto& [table, partitions] : query_->tables()) file.append_from(*table, partitions);
}

}  // namespace headrace
