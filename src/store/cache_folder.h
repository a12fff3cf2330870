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
  // From the entry's index, after `describe`. An entry whose index is unreadable saves no time.
  std::string description;
  double build_seconds = 0;

  /// The time that it saves per byte. That fades while it is unused. The least valuable entries are evicted first.
  [[nodiscard]] double value() const;
};

/// The cache's files, which several processes may share. It only ever touches names of its own making, inside one
/// folder of its own: `entries/` holds finished entries, `drafts/` those being written, and `jobs/` a list of what each
/// running job holds. The file `usage` has the entries' total size, so that a job need not list them.
class CacheFolder {
 public:
  explicit CacheFolder(const Path& cache_dir) : root_(cache_dir / "headrace-store") {}

  /// Makes whichever folders are missing, private to the user. Throws FileError.
  void create() const;
  [[nodiscard]] const Path& root() const { return root_; }
  [[nodiscard]] Path entry_path(const EntryId& id) const { return root_ / "entries" / file_name(id); }
  [[nodiscard]] Path draft_path(const EntryId& id) const { return root_ / "drafts" / file_name(id); }
  /// A new, locked file in which a job lists the entries that it holds. Throws FileError.
  [[nodiscard]] File create_lease() const;

  /// Calls `visit` for each entry, in no order, without holding them in memory.
  void for_each(const std::function<void(ListedEntry&)>& visit) const;
  void describe(ListedEntry& entry) const;

  /// The entries' total size, as it was recorded. Without a record, it lists the entries and makes one. Removals are
  /// not recorded one by one, so count the entries before evicting any on this evidence.
  [[nodiscard]] uint64_t usage() const;
  void record_usage(uint64_t bytes) const;
  void add_usage(uint64_t bytes) const;

  /// Returns whether the entry is gone.
  bool remove(const EntryId& id) const;  // NOLINT(modernize-use-nodiscard)

  /// What running jobs hold.
  [[nodiscard]] std::set<EntryId> held() const;
  /// Removes the drafts, leases and work folders of processes that died.
  void sweep() const;

  /// Half of the space that the cache could take, given that it now takes `used`.
  [[nodiscard]] uint64_t default_limit(uint64_t used) const;

 private:
  Path root_;
};

[[nodiscard]] uint64_t total_bytes(const std::vector<ListedEntry>& entries);

}  // namespace headrace
