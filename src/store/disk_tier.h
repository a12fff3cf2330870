#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "runtime/context.h"
#include "store/cache_folder.h"

namespace headrace {

/// One job's use of a cache folder: what it holds, and what it may add. Thread-safe.
///
/// Training scans in cycles, where evicting the least recently used entry would hit nothing once the data outgrows the
/// cache. So a job never evicts what it, or any running job, holds: it fills the cache and then stops adding.
class DiskTier {
 public:
  /// Without a `limit`, it takes the folder's default.
  DiskTier(Context& context, const Path& cache_dir, std::optional<uint64_t> limit);
  /// Lets go of the held entries, and trims the cache to its limit.
  ~DiskTier();

  [[nodiscard]] const CacheFolder& folder() const { return folder_; }
  /// Marks an entry, which need not exist yet, as just used, and keeps it from eviction while this job runs.
  void hold(const EntryId& id);

  /// Whether it is worth starting to write an entry.
  [[nodiscard]] bool accepts(EntryKind kind);
  /// Makes room for `bytes` more of a draft. A refusal of blocks is final.
  [[nodiscard]] bool admit(EntryKind kind, uint64_t bytes);
  /// Ends the account of a draft for which `bytes` were admitted.
  void settle(uint64_t bytes, bool published);
  /// Stops writing for the rest of the job, with one warning.
  void give_up(const FileError& error);

 private:
  struct Victim {
    double value = 0;
    EntryId id;
    uint64_t bytes = 0;
  };
  /// The least valuable entries that no job holds. Their number is bounded, however large the cache is.
  struct Victims {
    std::vector<Victim> entries;  ///< The next to go is last.
    uint64_t unlisted_bytes = 0;  ///< Of further entries that could go.
  };

  void measure();
  /// Goes through all entries, and so also counts their size afresh.
  void find_victims();
  void evict_down_to(uint64_t target, bool even_if_short);

  Context& context_;
  const CacheFolder folder_;
  std::optional<uint64_t> limit_;
  std::mutex mutex_;
  File lease_;
  std::set<EntryId> held_;
  std::optional<FileError> failure_;
  bool full_ = false;
  bool measured_ = false;
  uint64_t published_bytes_ = 0;
  uint64_t draft_bytes_ = 0;
  uint64_t unmeasured_bytes_ = 0;
  std::optional<Victims> victims_;
};

}  // namespace headrace
