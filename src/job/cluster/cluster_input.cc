#include "job/cluster/cluster_input.h"

#include "base/text.h"
#include "cluster/shards.h"
#include "io/locate/discovery.h"
#include "sql/parsed_query.h"

namespace headrace {
namespace {

/// Every worker looks for this many files of a table before any is read.
constexpr size_t kMaxLookedFor = 256;
constexpr size_t kMaxFilesInATask = 256;

std::string shared_location(const std::string& location) {
  return is_url(location) ? location : std::filesystem::absolute(location).lexically_normal().string();
}

std::vector<Source> list_sources(Job& job, const std::vector<std::string>& locations) {
  std::vector<Source> parts;
  std::vector<std::string> paths;
  for (const std::string& location : locations) {
    if (location == "-" || job.named_tables.lent.contains(location)) {
      throw Error(ErrorKind::kUsage, "not_on_cluster",
                  formatted("{} is only on this machine, where workers cannot read it",
                            location == "-" ? "standard input" : printable(location)),
                  "Write it to a shared path, make it a Dask DataFrame, or run without the cluster.");
    }
    const std::vector<std::string> names = job.cluster->parts_of(location);
    for (const std::string& name : names) parts.push_back({.name = name, .lent_part = name});
    if (names.empty()) paths.push_back(location);
  }
  std::vector<Source> sources = find_sources(job.context, job.named_tables, paths);
  std::ranges::move(parts, std::back_inserter(sources));
  return sources;
}

std::vector<SourceNote> notes_of(const std::vector<Source>& sources) {
  std::vector<SourceNote> notes;
  for (const Source& source : sources) {
    std::string path;
    if (source.remote) {
      path = source.remote->path;
    } else if (source.lent_part.empty()) {
      path = shared_location(source.path);
    }
    notes.push_back({source.name, path, source.remote ? source.remote->url : "", source.path_values});
  }
  return notes;
}

void check_visible(Workers& workers, const std::vector<SourceNote>& notes) {
  std::vector<SourceNote> sample;
  for (size_t i = 0; i < notes.size(); i += notes.size() / kMaxLookedFor + 1) {
    const bool repeats_url = !notes[i].url.empty() && !sample.empty() && sample.back().url == notes[i].url;
    if (!notes[i].is_lent() && !repeats_url) sample.push_back(notes[i]);
  }
  Round round{.work = "look", .order = Round::Order::kEach, .shared = serialise(sample)};
  for (const std::string& worker : workers.names()) round.tasks.push_back({{}, worker});
  size_t next = 0;
  round.take = [&](ByteView bytes) {
    const std::string& worker = round.tasks[next++].worker;
    if (bytes.empty()) return;
    throw Error(ErrorKind::kData, "not_shared",
                formatted("the worker {} cannot see {}", printable(worker), deserialise<std::string>(bytes)),
                "Every worker needs the data at the same path, or the credentials for its URL. A Dask DataFrame needs "
                "neither.");
  };
  workers.run(round);
}

/// The files that one task probes, and the worker that runs the task.
struct ProbeGroup {
  std::string worker;
  std::vector<uint64_t> files;
};

/// Has the workers probe the files or, with a query, make and probe its results.
void probe(Job& job, ClusterInput& input) {
  TableDescription& table = input.table;
  const std::vector<std::string> workers = probing_workers(job.workers.value(), table.sources.size());
  std::map<std::string, std::vector<uint64_t>> by_worker;
  for (size_t f = 0; f < workers.size(); ++f) by_worker[workers[f]].push_back(f);
  std::multimap<size_t, ProbeGroup> groups;  // Keyed by turn, so that every worker's first group comes first.
  for (const auto& [worker, files] : by_worker) {
    const size_t step = std::min(files.size() / 4 + 1, kMaxFilesInATask);
    for (size_t first = 0; first < files.size(); first += step) {
      const auto group = std::span(files).subspan(first, std::min(step, files.size() - first));
      groups.emplace(first / step, ProbeGroup{worker, std::vector(group.begin(), group.end())});
    }
  }
  const Bytes description = serialise(table);
  Round round{.work = "probe", .order = Round::Order::kEach, .table = description};
  for (const auto& [turn, group] : groups) {
    ClusterTask& task = round.tasks.emplace_back(serialise(group.files), group.worker);
    for (const uint64_t f : group.files) {
      if (table.sources[f].is_lent()) task.lent.push_back(table.sources[f].name);
    }
  }
  table.probes.files.resize(table.sources.size());
  table.changes.resize(table.sources.size());
  ProbeResult total;
  auto group = groups.begin();
  round.take = [&](ByteView bytes) {
    auto found = deserialise<ProbeResult>(bytes);
    const std::vector<uint64_t>& files = group->second.files;
    ++group;
    for (size_t i = 0; i < files.size(); ++i) {
      table.probes.files[files[i]] = std::move(found.probes.files.at(i));
      table.changes[files[i]] = found.changes.at(i);
    }
    table.probes.column_lists.merge(found.probes.column_lists);
    total.rows += found.rows;
    total.reused += found.reused;
    total.add_joins(found.joins);
    input.bad_rows += found.bad_rows;
    input.bad_row_count += found.bad_row_count;
  };
  job.context.begin(table.query ? "querying" : "probing", 1);
  job.workers.value().run(round, 1);
  if (!table.query) return;
  input.query = {.rows = total.rows,
                 .caching = QueryReport::Caching::kPerFile,
                 .cache = {.files_built = table.sources.size() - total.reused, .files_reused = total.reused},
                 .joins = total.joins};
}

uint64_t rough_size(const std::vector<Source>& sources) {
  uint64_t bytes = 0;
  for (const Source& source : sources)
    bytes += source.remote || !source.lent_part.empty() ? kGiB : stamp_of(source.path).value_or(FileStamp()).size;
  return bytes;
}

/// Fills in `plan`, and returns the files of the query's main table: the largest table, preferring those with several
/// files. Throws unless the query takes that table row by row.
std::vector<Source> plan_query(Job& job, sql::Database& database, const InputRequest& request, FileQuery& plan) {
  sql::QueryRequest query = query_request(job, request.data, request.query, request.read);
  const sql::Functions functions(database);
  const sql::ParsedQuery parsed(database, functions, query.text, query.what);
  plan = {query.text, query.what, "", {}, request.read, request.target.empty() ? request.model_target : request.target};
  for (const std::string& name : parsed.tables()) {
    if (name.find_first_of("./") != std::string::npos) query.tables.try_emplace(name, std::vector{name});
  }
  std::map<std::string, std::vector<Source>> tables;
  std::pair<bool, uint64_t> best;
  std::string obstacle = "it reads no [--table]"_msg;
  for (const auto& [name, locations] : query.tables) {
    if (std::ranges::count(parsed.tables(), lower(name), lower) == 0) {
      check_unread_inputs(job.context, job.named_tables, locations);
      continue;
    }
    std::vector<Source>& sources = tables[name] = list_sources(job, locations);
    if (name == "data") remove_held_out(job.context, job.named_tables, request.held_out, sources);
    const std::pair rank(sources.size() > 1, rough_size(sources) + 1);
    if (rank < best) continue;
    best = rank;
    plan.main_table = name;
    obstacle = parsed.obstacle_to_rows(lower(name));
  }
  if (!parsed.volatility().empty()) obstacle = parsed.volatility();
  if (!obstacle.empty()) {
    throw Error(ErrorKind::kUsage, "not_row_wise",
                formatted("on a cluster, {} must run on one file at a time, but {}", query.what, obstacle),
                "Write its rows first with [`headrace sql`], or do that step with a Dask DataFrame."_msg);
  }
  for (const auto& [name, sources] : tables) {
    if (name == plan.main_table) continue;
    if (std::ranges::any_of(sources, [](const Source& source) { return !source.lent_part.empty(); })) {
      throw Error(ErrorKind::kUsage, "not_on_cluster",
                  formatted("only a query's largest table can be a Dask DataFrame, and that is not {}", quote(name)),
                  "Join them with Dask's merge, or write the smaller to a shared path.");
    }
    check_visible(job.workers.value(), notes_of(sources));
    std::ranges::transform(query.tables[name], std::back_inserter(plan.other_tables[name]), shared_location);
  }
  return tables[plan.main_table];
}

/// Each file is queried by itself, so a column whose type differs among them is given the one that they share,
/// and files without rows are dropped.
void settle_files(Job& job, std::vector<SourceNote>& notes, ReadOptions& read) {
  ClusterInput files{{.sources = notes, .read = read, .use = TableUse::kQueried}};
  probe(job, files);
  const FileTable table(job.context, files.table.stand_ins(), files.table.probes, read,
                        {.shares_types = true, .typing = ColumnRequest::Typing::kStored}, TableUse::kQueried);
  for (size_t f = 0; f < table.files().size(); ++f) {
    for (const FileColumn& item : table.file_columns(f)) {
      const std::optional<size_t> column = find_column(table.schema(), item.column.name);
      if (!column || given_type(read.types, item.column.name)) continue;
      const ColumnType shared_type = table.schema()[*column].type;
      if (shared_type != item.type_as_stored() && shared_type <= ColumnType::kString)
        read.types.try_emplace(item.column.name, type_name(shared_type));
    }
  }
  std::vector<SourceNote> with_rows;
  for (size_t f = 0; f < notes.size(); ++f) {
    if (files.table.probes.files[f].layout.has_rows) with_rows.push_back(notes[f]);
  }
  if (!with_rows.empty()) notes = std::move(with_rows);
}

}  // namespace

std::vector<std::string> probing_workers(Workers& workers, size_t files) {
  const std::vector<std::string> names = workers.names();
  const Shards shards = stripes(files, std::bit_floor(std::min<size_t>(files, 1024)));
  std::vector<std::string> placed(files);
  for (size_t s = 0; s < shards.size(); ++s) {
    for (const uint32_t file : shards[s]) placed[file] = names[s * names.size() / shards.size()];
  }
  return placed;
}

ClusterInput open_on_cluster(Job& job, sql::Database& database, sql::Conditions& conditions,
                             const InputRequest& request) {
  ClusterInput input{{.read = request.read,
                      .columns = request.columns,
                      .use = request.use,
                      .where = request.query.where,
                      .test_where = request.test_where}};
  TableDescription& table = input.table;
  std::vector<Source> sources;
  if (request.query.sql.empty()) {
    sources = list_sources(job, request.data);
    remove_held_out(job.context, job.named_tables, request.held_out, sources);
    std::erase_if(sources, [&](const Source& source) { return request.skipped_files.contains(source.name); });
    conditions.prune(job.context, job.store, sources, request.read);
  } else {
    sources = plan_query(job, database, request, table.query.emplace());
    table.read = options_for_result(request.read);
  }
  database.stop();
  for (const std::string& name : conditions.columns()) {
    if (!table.columns.with_others) table.columns.want_if_present({name});
    table.columns.consulted.insert(name);
  }
  if (!table.where.empty() && table.use == TableUse::kStreamed) table.use = TableUse::kQueried;
  table.sources = notes_of(sources);
  check_visible(job.workers.value(), table.sources);
  if (table.query) settle_files(job, table.sources, table.query->read);
  probe(job, input);
  if (table.query) {
    table.read.types = request.read.types;
    table.columns.shares_types = true;
    if (input.query.value().rows == 0 && table.use == TableUse::kCached) throw no_rows_from_query();
  }
  return input;
}

}  // namespace headrace
