#include "store/cache_folder.h"

#include <sys/stat.h>

#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <random>
#include <thread>

#include "base/text.h"
#include "runtime/work_folder.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

/// Visits the files in `folder` whose names have the form of an entry's name.
void for_each_own_file(const Path& folder, const std::function<void(const EntryId&, const Path&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator item(folder, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    if (const std::optional<EntryId> id = parse_file_name(item->path().filename().native())) visit(*id, item->path());
  }
}

/// The contents of the usage file.
struct UsageRecord {
  uint64_t bytes = 0;
  uint64_t complement = 0;  ///< Equals `~bytes`, unless the record is damaged.
};

/// Returns the recorded usage, or nothing if the record is empty or damaged.
std::optional<uint64_t> read_usage(const File& file) {
  UsageRecord record;
  const bool is_whole = file.read(0, std::as_writable_bytes(std::span(&record, 1))) == sizeof(record);
  return is_whole && record.complement == ~record.bytes ? std::optional(record.bytes) : std::nullopt;
}

void write_usage(const File& file, uint64_t bytes) {
  const UsageRecord record{bytes, ~bytes};
  file.write(0, std::as_bytes(std::span(&record, 1)));
}

/// Calls `use` with the usage file, locked if possible. The record is only an estimate, so file errors are ignored, and
/// so is a lock that another process holds for too long.
void with_usage_file(const Path& root, const std::function<void(const File&)>& use) {
  constexpr int kMaxWaits = 50;
  try {
    const File file = File::create(root / "usage", 0600);
    for (int waits = 0; waits < kMaxWaits && file.try_lock() == File::Lock::kHeldByOther; ++waits)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    use(file);
  } catch (const FileError&) {
    return;
  }
}

void make_private_folder(const Path& path) {
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored)) return;
  if (path.has_relative_path()) make_private_folder(path.parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw FileError(errno, path);
}

}  // namespace

double ListedEntry::value() const {
  constexpr double kFadeSeconds = 86400;
  return build_seconds / static_cast<double>(bytes + 1) / (1 + idle_seconds / kFadeSeconds);
}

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
    const File::Lock lock = lease.try_lock();
    if (lock == File::Lock::kTaken && lease.is_at_path()) return lease;
    if (lock != File::Lock::kUnavailable) continue;
    ::unlink(lease.path().c_str());
    throw FileError(ENOLCK, lease.path());
  }
}

void CacheFolder::for_each(const std::function<void(ListedEntry&)>& visit) const {
  const auto now = static_cast<double>(now_ns());
  for_each_own_file(root_ / "entries", [&](const EntryId& id, const Path& path) {
    const std::optional<FileStamp> stamp = stamp_of(path);
    if (!stamp) return;
    ListedEntry entry{id, stamp->size, std::max(0.0, now - static_cast<double>(stamp->modified_ns)) * 1e-9};
    visit(entry);
  });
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

uint64_t CacheFolder::usage() const {
  std::optional<uint64_t> recorded;
  with_usage_file(root_, [&](const File& file) { recorded = read_usage(file); });
  if (recorded) return *recorded;
  uint64_t bytes = 0;
  for_each([&](const ListedEntry& entry) { bytes += entry.bytes; });
  record_usage(bytes);
  return bytes;
}

void CacheFolder::record_usage(uint64_t bytes) const {
  with_usage_file(root_, [&](const File& file) { write_usage(file, bytes); });
}

void CacheFolder::add_usage(uint64_t bytes) const {
  with_usage_file(root_, [&](const File& file) {
    if (const std::optional<uint64_t> recorded = read_usage(file)) write_usage(file, *recorded + bytes);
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
  for_each_own_file(root_ / "jobs", [&](const EntryId&, const Path& path) {
    if (!remove_if_abandoned(path)) return;
    try {
      const Bytes records = File::open(path).read_all();
      for (ByteView rest = records; rest.size() >= record_bytes; rest = rest.subspan(record_bytes)) {
        ids.insert(deserialise<EntryId>(rest.first(record_bytes)));
      }
    } catch (const FileError&) {
      return;  // The job has just ended.
    }
  });
  return ids;
}

void CacheFolder::sweep() const {
  WorkFolder::sweep(root_.parent_path());
  for (const char* name : {"drafts", "jobs"}) {
    for_each_own_file(root_ / name, [](const EntryId&, const Path& path) { remove_if_abandoned(path); });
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
