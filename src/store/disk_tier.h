#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "runtime/context.h"
#include "store/cache_folder.h"

namespace headrace {

/// One job's access to the disk cache. It protects the entries that the job uses, and decides what may be added.
/// Thread-safe.
///
/// Training scans the data in cycles, so LRU eviction would give no hits once the data outgrows the cache. A job
/// therefore never evicts an entry that any running job holds: it fills the cache, and then stops adding to it.
class DiskTier {
 public:
  /// Without a `limit`, the cache may grow to CacheFolder::default_limit.
  DiskTier(Context& context, const Path& cache_dir, std::optional<uint64_t> limit);
  /// Lets go of the held entries, and trims the cache to its limit.
  ~DiskTier();

  [[nodiscard]] const CacheFolder& folder() const { return folder_; }
  /// Marks an entry, which need not exist yet, as just used, and keeps it from eviction while this job runs.
  void hold(const EntryId& id);

  /// Returns whether a new entry of this kind should be written to the cache. Warns if the cache cannot be written.
  [[nodiscard]] bool accepts(EntryKind kind);
  /// Makes room for `bytes` more of a draft, and returns whether they fit. Once blocks have not fitted, `accepts`
  /// refuses blocks for the rest of the job.
  [[nodiscard]] bool admit(EntryKind kind, uint64_t bytes);
  /// Ends a draft for which `bytes` were admitted. They count as cached if it was `published`, and are freed otherwise.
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
    std::vector<Victim> entries;  ///< The next entry to evict is the last.
    uint64_t unlisted_bytes = 0;  ///< The size of the evictable entries that did not fit in the list.
  };

  /// Reads the cache's recorded size, and sets the default limit if none was given.
  void measure();
  /// Lists all entries to fill `victims_`, and recounts their total size on the way.
  void find_victims();
  /// Evicts entries until they take at most `target` bytes. If the target is out of reach, it evicts nothing, unless
  /// `even_if_short` is set.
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
