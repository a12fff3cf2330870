// The folder on disk that holds the cache, and the listing of its entries.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "store/entry_format.h"

namespace headrace {

struct ListedEntry {
  EntryId id;
  uint64_t bytes = 0;
  double idle_seconds = 0;
  // CacheFolder::describe fills in these two from the entry's index. If that is unreadable, `build_seconds` stays 0.
  std::string description;
  double build_seconds = 0;

  /// Returns the build time that the entry saves per byte, discounted by how long it has been unused. The entries with
  /// the lowest value are evicted first.
  [[nodiscard]] double value() const;
};

/// The cache's files, which several processes may share. This class touches only names that headrace made. Within its
/// root, `entries/` holds finished entries, `drafts/` holds those being written, and `jobs/` holds a lease file for
/// each running job. The file `usage` records the entries' total size, so that a job need not list them.
class CacheFolder {
 public:
  explicit CacheFolder(const Path& cache_dir) : root_(cache_dir / "headrace-store") {}

  /// Makes whichever folders are missing, private to the user. Throws FileError.
  void create() const;
  [[nodiscard]] const Path& root() const { return root_; }
  [[nodiscard]] Path entry_path(const EntryId& id) const { return root_ / "entries" / file_name(id); }
  [[nodiscard]] Path draft_path(const EntryId& id) const { return root_ / "drafts" / file_name(id); }
  /// Creates a lease: a locked file in which a job lists the entries that must not be evicted. Throws FileError.
  [[nodiscard]] File create_lease() const;

  /// Calls `visit` for each entry, in no order, without holding them in memory.
  void for_each(const std::function<void(ListedEntry&)>& visit) const;
  void describe(ListedEntry& entry) const;

  /// Returns the recorded total size of the entries. If there is no record, it lists the entries and writes one.
  /// `remove` does not update the record, so list the entries before evicting any because of this figure.
  [[nodiscard]] uint64_t usage() const;
  void record_usage(uint64_t bytes) const;
  void add_usage(uint64_t bytes) const;

  /// Returns whether the entry is gone.
  bool remove(const EntryId& id) const;  // NOLINT(modernize-use-nodiscard)

  /// Returns the entries that the leases of running jobs list.
  [[nodiscard]] std::set<EntryId> held() const;
  /// Removes the drafts, leases and work folders of processes that died.
  void sweep() const;

  /// Returns the default size limit: half the sum of the disk's free space and the `used` bytes that the cache has now.
  [[nodiscard]] uint64_t default_limit(uint64_t used) const;

 private:
  Path root_;
};

[[nodiscard]] uint64_t total_bytes(const std::vector<ListedEntry>& entries);

}  // namespace headrace
