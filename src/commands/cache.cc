#include "base/text.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "io/locate/discovery.h"
#include "job/job.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

using Action = CacheOptions::Action;

/// Whether the cache holds all of a file's blocks. Their checksums are left to `verify`.
bool is_cached(Store& store, const TableFile& file) {
  for (size_t partition = 0;; ++partition) {
    const EntryHandle entry = store.find(blocks_id(file, partition));
    if (!entry) return false;
    try {
      if (entry->value<PartitionTail>(entry->size() - 1).is_last) return true;
    } catch (const Corrupt&) {
      return false;
    }
  }
}

CacheReport forecast(Job& job, const CacheOptions& options) {
  const FileTable table(job.context, job.store, find_sources(job.context, job.named_tables, options.data), options.read,
                        {.typing = ColumnRequest::Typing::kRoles}, TableUse::kCached);
  CacheReport report;
  for (const TableFile& file : table.files()) {
    const bool cached = is_cached(job.store, file);
    ++(cached ? report.files_reused : report.files_built);
    if (!cached) report.reasons.push_back(formatted("{}: {}", Path(file.name).filename().string(), file.change));
  }
  return report;
}

/// Returns the entries with their descriptions, the least valuable first. `memory` grows to hold them and their report.
std::vector<ListedEntry> list_entries(Context& context, const CacheFolder& folder, Reservation& memory) {
  constexpr uint64_t kBytesPerEntry = 3 * kKiB;
  uint64_t count = 0;
  folder.for_each([&](const ListedEntry&) { ++count; });
  memory = context.budget().reserve(count * kBytesPerEntry, "the list of entries");
  std::vector<ListedEntry> entries;
  folder.for_each([&](ListedEntry& entry) {
    folder.describe(entry);
    entries.push_back(std::move(entry));
  });
  std::ranges::sort(entries, {}, &ListedEntry::value);
  return entries;
}

/// Marks the entries that fail their checksums, and says what is wrong with each.
std::vector<uint8_t> find_damaged(Context& context, const CacheFolder& folder, std::vector<ListedEntry>& entries) {
  std::vector<uint8_t> damaged(entries.size());
  context.begin("verifying", static_cast<double>(total_bytes(entries)));
  run_tasks(context, {entries.size(), 4 * kMiB, "verifying"}, [&](size_t i) {
    try {
      verify_entry(folder.entry_path(entries[i].id), entries[i].id);
    } catch (const std::runtime_error& error) {
      damaged[i] = stamp_of(folder.entry_path(entries[i].id)) ? 1 : 0;
      if (!entries[i].description.starts_with("unreadable")) entries[i].description += formatted(": {}", error.what());
    }
    context.advance(static_cast<double>(entries[i].bytes), 0);
  });
  return damaged;
}

CacheResult run_cache(const CacheOptions& options, const Observer& observer) {
  refuse_cluster(options.run, "cache",
                 "Each worker has a cache of its own. From Python, reach them as in client.run(headrace.cache.stats).");
  if (options.action == Action::kPrune && !options.older_than && !options.max_size) {
    throw Error(ErrorKind::kUsage, "missing_option", "prune needs to know what to remove",
                "Pass [--older-than 30d], [--max-size 20GiB], or both."_msg);
  }
  Job job(options.run, observer, {.inputs = options.data}, options.action == Action::kWhy);
  const CacheFolder folder(cache_dir_of(options.run));
  CacheResult result{.action = options.action, .folder = printable(folder.root().string())};
  if (options.action == Action::kWhy) result.forecast = forecast(job, options);

  Reservation memory;
  std::vector<ListedEntry> entries =
      options.action == Action::kWhy ? std::vector<ListedEntry>() : list_entries(job.context, folder, memory);
  if (options.action >= Action::kVerify) folder.sweep();
  const std::set<EntryId> held = folder.held();
  const std::vector<uint8_t> damaged = options.action == Action::kVerify ? find_damaged(job.context, folder, entries)
                                                                         : std::vector<uint8_t>(entries.size());
  const auto is_old = [&](const ListedEntry& entry) {
    return entry.idle_seconds >= options.older_than.value_or(INFINITY) && !held.contains(entry.id);
  };
  uint64_t left = 0;
  for (const ListedEntry& entry : entries) left += is_old(entry) ? 0 : entry.bytes;

  for (size_t i = 0; i < entries.size(); ++i) {
    const ListedEntry& entry = entries[i];
    const bool unwanted =
        options.action == Action::kClear || is_old(entry) || left > options.max_size.value_or(UINT64_MAX);
    const bool removes = damaged[i] != 0 || (unwanted && !held.contains(entry.id));
    if (removes && !folder.remove(entry.id)) {
      throw Error(ErrorKind::kResources, "cache_unwritable", formatted("cannot remove entries from {}", result.folder),
                  "Check its permissions.");
    }
    if (removes && !is_old(entry)) left -= entry.bytes;
    (removes ? result.removed : result.entries)
        .push_back({entry.id.key.hex(), std::string(kind_name(entry.id.kind)), printable(entry.description),
                    entry.bytes, entry.build_seconds, entry.idle_seconds, held.contains(entry.id)});
  }
  if (options.action >= Action::kVerify) folder.record_usage(left);
  std::ranges::sort(result.entries, {},
                    [](const CacheEntry& entry) { return std::tie(entry.source, entry.kind, entry.key); });
  result.limit_bytes = options.run.cache_size.value_or(folder.default_limit(left));
  result.run = job.report();
  return result;
}

void add_cache_options(OptionList& list, CacheOptions& options) {
  if (options.action == Action::kPrune) {
    list.duration("older-than", options.older_than, "Remove entries that were last used longer ago, such as 30d");
    list.size("max-size", options.max_size, "Remove the entries that save least time until this much is left");
  }
  if (options.action == Action::kWhy) {
    add_data_argument(list, options.data);
    for (const char* name : {"target", "drop", "weight", "split", "model"})
      list.ignored(name, "...", "As for train. It never causes a rebuild", Option::Arity::kRepeated);
    add_reading(list, options.read);
  }
  add_resources(list, options.run);
  add_unused_seed(list);
}

Command cache_subcommand(Action action, Command command) {
  const auto add_options = [action](OptionList& list, CacheOptions& options) {
    options.action = action;
    add_cache_options(list, options);
  };
  return make_command(std::move(command), add_options, manage_cache);
}

}  // namespace

CacheResult manage_cache(const CacheOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_cache(options, observer); });
}

Command cache_command() {
  Command group{.name = "cache",
                .summary = "Look into the cache, or shrink it",
                .example = "headrace cache why 'clicks/*.parquet'"};
  const auto add = [&](Action action, Command command) {
    group.subcommands.push_back(cache_subcommand(action, std::move(command)));
  };
  add(Action::kList, {.name = "cache ls", .summary = "List the entries", .example = "headrace cache ls"});
  add(Action::kStats,
      {.name = "cache stats", .summary = "Show the size of each kind of entry", .example = "headrace cache stats"});
  add(Action::kWhy, {.name = "cache why",
                     .summary = "Say what a run on these files would rebuild, and why",
                     .example = "headrace cache why 'clicks/*.parquet'"});
  add(Action::kVerify, {.name = "cache verify",
                        .summary = "Check every checksum, and remove damaged entries",
                        .example = "headrace cache verify"});
  add(Action::kPrune, {.name = "cache prune",
                       .summary = "Remove old or less useful entries",
                       .example = "headrace cache prune --older-than 30d --max-size 20GiB"});
  add(Action::kClear, {.name = "cache clear",
                       .summary = "Remove every entry that no running job holds",
                       .example = "headrace cache clear"});
  return group;
}

}  // namespace headrace
