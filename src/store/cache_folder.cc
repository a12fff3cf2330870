#include "store/cache_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "base/text.h"
#include "runtime/work_folder.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

/// The files in `folder` whose names are ours.
std::vector<std::pair<EntryId, Path>> own_files(const Path& folder) {
  std::vector<std::pair<EntryId, Path>> files;
  std::error_code error;
  for (fs::directory_iterator item(folder, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    if (const std::optional<EntryId> id = parse_file_name(item->path().filename().native())) {
      files.emplace_back(*id, item->path());
    }
  }
  return files;
}

void make_private_folder(const Path& path) {
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored)) return;
  if (path.has_relative_path()) make_private_folder(path.parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw FileError(errno, path);
}

}  // namespace

void CacheFolder::create() const {
  for (const char* name : {"entries", "drafts", "jobs"}) make_private_folder(root_ / name);
  // Backup tools skip a folder with this tag.
  constexpr std::string_view kTag = "Signature: 8a477f597d28d172789f06886806bc55\n";
  const File tag = File::create(root_ / "CACHEDIR.TAG", 0600);
  if (tag.stamp().size != kTag.size()) tag.write(0, std::as_bytes(std::span(kTag)));
}

File CacheFolder::create_lease() const {
  std::random_device random;
  while (true) {  // Another process's sweep may remove the file before it is locked.
    const EntryId name{EntryKind::kSource, digest_of(random(), random(), now_ns())};
    File lease = File::create(root_ / "jobs" / file_name(name), 0600);
    if (lease.try_lock() && lease.is_at_path()) return lease;
  }
}

std::vector<ListedEntry> CacheFolder::list() const {
  std::vector<ListedEntry> entries;
  const auto now = static_cast<double>(now_ns());
  for (const auto& [id, path] : own_files(root_ / "entries")) {
    if (const std::optional<FileStamp> stamp = stamp_of(path)) {
      entries.push_back({id, stamp->size, std::max(0.0, now - static_cast<double>(stamp->modified_ns)) * 1e-9, "", 0});
    }
  }
  return entries;
}

void CacheFolder::describe(ListedEntry& entry) const {
  try {
    const EntryIndex index = read_index(File::open(entry_path(entry.id)), entry.id);
    entry.description = index.description;
    entry.build_seconds = index.build_seconds;
  } catch (const std::runtime_error& error) {
    entry.description = std::string("unreadable: ") + error.what();
  }
}

void CacheFolder::rank(std::vector<ListedEntry>& entries) const {
  constexpr double kFadeSeconds = 86400;
  for (ListedEntry& entry : entries) describe(entry);
  std::ranges::sort(entries, {}, [&](const ListedEntry& entry) {
    return entry.build_seconds / static_cast<double>(entry.bytes + 1) / (1 + entry.idle_seconds / kFadeSeconds);
  });
}

bool CacheFolder::remove(const EntryId& id) const {
  std::error_code error;
  fs::remove(entry_path(id), error);
  return !error;
}

std::set<EntryId> CacheFolder::held() const {
  const size_t record_bytes = serialise(EntryId{}).size();
  std::set<EntryId> ids;
  for (const auto& [name, path] : own_files(root_ / "jobs")) {
    if (!remove_if_abandoned(path)) continue;
    try {
      const Bytes records = File::open(path).read_all();
      for (ByteView rest = records; rest.size() >= record_bytes; rest = rest.subspan(record_bytes)) {
        ids.insert(deserialise<EntryId>(rest.first(record_bytes)));
      }
    } catch (const FileError&) {
      continue;  // The job has just ended.
    }
  }
  return ids;
}

void CacheFolder::sweep() const {
  WorkFolder::sweep(root_.parent_path());
  for (const char* name : {"drafts", "jobs"}) {
    for (const auto& [id, path] : own_files(root_ / name)) remove_if_abandoned(path);
  }
}

uint64_t CacheFolder::default_limit(uint64_t used) const {
  std::error_code error;
  Path existing = fs::absolute(root_, error);
  while (existing.has_relative_path() && !fs::exists(existing, error)) existing = existing.parent_path();
  const fs::space_info space = fs::space(existing, error);
  return error ? kGiB : (space.available + used) / 2;
}

uint64_t total_bytes(const std::vector<ListedEntry>& entries) {
  uint64_t bytes = 0;
  for (const ListedEntry& entry : entries) bytes += entry.bytes;
  return bytes;
}

}  // namespace headrace
