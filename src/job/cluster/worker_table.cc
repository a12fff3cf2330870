#include "job/cluster/worker_table.h"

#include "base/text.h"
#include "job/bad_rows.h"
#include "sql/conditions.h"
#include "sql/query.h"

namespace headrace {

WorkerTable::WorkerTable(Job& job, ByteView description)
    : job_(job),
      about_(deserialise<TableDescription>(description)),
      originals_(sources_of(about_.sources)),
      stand_ins_(about_.stand_ins()),
      marks_(job.context) {
  for (size_t s = 0; s < stand_ins_.size(); ++s) places_[stand_ins_[s].name] = s;
}

Source WorkerTable::obtain(size_t source, const LentParts& parts, ProbeResult* result) {
  Source file = originals_.at(source);
  if (about_.sources[source].is_lent()) {
    const ByteView bytes = parts.at(file.name);
    file.origin = {digest_bytes(bytes), kNotCached};
    file.path = job_.files.work_folder().path() / (file.origin->content.hex() + ".parquet");
    if (stamp_of(file.path).value_or(FileStamp()).size != bytes.size()) File::create(file.path, 0600).write(0, bytes);
  }
  if (about_.query) file = run_query(source, std::move(file), result);
  file.name = stand_ins_[source].name;
  return file;
}

Source WorkerTable::run_query(size_t source, Source input, ProbeResult* result) {
  const FileQuery& plan = about_.query.value();
  const std::string location = "<the main table's file>";

  sql::QueryRequest request{plan.text, plan.what, plan.other_tables, plan.read};
  request.tables[plan.main_table] = {location};
  request.named_tables.lent[location] = std::move(input);
  request.is_one_result = true;
  request.target = plan.order_target;
  job_.store.memory().clear();
  sql::Database database(job_.context, job_.files);
  sql::Query query(job_.context, job_.store, job_.files, database, std::move(request));
  Source file = query.run().at(0);
  file.origin.value().file.reset();  // Closes the file, since a worker may have thousands of them.
  database.stop();
  if (result == nullptr) return file;
  result->rows += query.report().rows;
  result->reused += query.report().cache.files_reused;
  result->add_joins(query.report().joins);
  BadRowsFile bad_rows(job_.context);
  for (const auto& [table, partitions] : query.tables()) {
    // Every run of the query reads the other tables, so only the first run lists their bad rows.
    if (!partitions.empty() && (source == 0 || table->files()[0].name == originals_[source].name))
      bad_rows.append_from(*table, partitions);
  }
  result->bad_rows += bad_rows.lines();
  result->bad_row_count += bad_rows.count();
  return file;
}

ProbeResult WorkerTable::probe(std::span<const uint64_t> sources, const LentParts& parts) {
  ProbeResult result;
  std::vector<Source> files;
  for (const uint64_t source : sources) {
    files.push_back(obtain(source, parts, &result));
    result.changes.push_back(files.back().origin.value_or(Source::Origin()).change);
  }
  const bool needs_keys = about_.use != TableUse::kStreamed;
  result.probes = probe_files(job_.context, job_.store, files, about_.read, needs_keys);
  for (size_t f = 0; needs_keys && f < files.size(); ++f)
    result.probes.files[f].freshness.remember(job_.store, files[f], {});
  return result;
}

FileTable& WorkerTable::table() {
  if (!table_) table_.emplace(job_.context, stand_ins_, about_.probes, about_.read, about_.columns, about_.use);
  return *table_;
}

void WorkerTable::check_same(size_t source, Source& file) {
  const Probes::Item& probed = about_.probes.files.at(source);
  file.observe(job_.context);
  bool is_same = file.origin || (file.size() == probed.stamp.size && file.version == probed.version);
  // Only the times are compared, since device and inode numbers differ from machine to machine.
  const bool is_untouched = !file.origin && file.stamp.modified_ns == probed.stamp.modified_ns &&
                            file.stamp.changed_ns == probed.stamp.changed_ns;
  if (is_same && !is_untouched && about_.use != TableUse::kStreamed)
    is_same = content_digest(job_.context, job_.store, file) == probed.freshness.content();
  if (is_same) return;
  throw Error(ErrorKind::kData, "source_changed",
              formatted("{} is not what it was when the job started, or differs between workers", file.name),
              file.origin ? "Its rows do not come out the same each time. Write them to Parquet files, and use those."
                          : "Wait until it has been written, and run again.");
}

void WorkerTable::make_ready(const std::set<size_t>& files, const LentParts& parts) {
  std::vector<size_t> fresh;
  std::ranges::set_difference(files, ready_, std::back_inserter(fresh));
  for (const size_t f : fresh) {
    const size_t source = places_.at(table().files().at(f).name);
    Source file = obtain(source, parts, nullptr);
    check_same(source, file);
    table().supply(f, std::move(file));
  }
  const bool has_conditions = !about_.where.empty() || !about_.test_where.empty();
  if (!fresh.empty() && has_conditions) {
    job_.store.memory().clear();
    sql::Database database(job_.context, job_.files);
    sql::Conditions conditions(database, about_.where, about_.test_where);
    conditions.mark(job_.context, job_.files, table(), marks_, fresh);
  }
  ready_.insert(fresh.begin(), fresh.end());
}

}  // namespace headrace
