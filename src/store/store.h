// The store, which caches what a job has computed in memory, on disk and in scratch files.
#pragma once

#include <functional>
#include <map>

#include "headrace/results.h"
#include "store/entry.h"
#include "store/memory_tier.h"

namespace headrace {

/// Where an entry goes if the disk cache does not take it.
enum class Fallback : uint8_t {
  kNowhere,
  kJob,         ///< Scratch space that lasts as long as the store.
  kSpan,        ///< Scratch space that lasts until `recycle_span_scratch`.
  kSpanIfRoom,  ///< Like kSpan until that scratch space is full, and then like kNowhere.
};

/// A key-value store of checksummed entries. An entry lives in the disk cache or in a scratch file, and its chunks may
/// also be cached in memory. Thread-safe.
class Store {
 public:
  using Builder = std::function<void(EntryWriter&)>;

  /// With an empty `cache_dir`, nothing outlives the store.
  Store(Context& context, const Path& cache_dir, std::optional<uint64_t> cache_limit);
  ~Store();

  [[nodiscard]] bool has_disk() const { return disk_ != nullptr; }
  /// Returns null if there is no disk cache.
  [[nodiscard]] DiskTier* disk() { return disk_.get(); }
  [[nodiscard]] MemoryTier& memory() { return memory_; }
  /// Protects an entry from eviction while this store lives, even if it is not built yet. `find` calls this too.
  void hold(const EntryId& id);

  /// Returns null if the entry is absent or its index is damaged. With `keep_open`, the handle keeps the file open.
  [[nodiscard]] EntryHandle find(const EntryId& id, bool keep_open = false);
  /// Finds the entry, or builds it. If several processes ask at once, one builds it while the others wait. Returns null
  /// if neither the cache nor the fallback kept it.
  EntryHandle get_or_build(const EntryId& id, const std::string& description, Fallback fallback, const Builder& build);
  /// Forgets an entry that turned out to be damaged, so that it is built again.
  void discard(const EntryId& id);
  [[nodiscard]] bool was_damaged(const EntryId& id) const;

  /// Reads an entry that holds one serialised value. Returns nothing if the entry is absent or damaged.
  template <class T>
  [[nodiscard]] std::optional<T> find_value(const EntryId& id) {
    try {
      if (const EntryHandle entry = find(id)) return entry->value<T>(0);
    } catch (const Corrupt&) {
      discard(id);
    }
    return std::nullopt;
  }
  template <class T>
  [[nodiscard]] T get_or_build_value(const EntryId& id, const std::string& description,
                                     const std::function<T()>& build) {
    std::optional<T> value = find_value<T>(id);
    if (value) return std::move(*value);
    get_or_build(id, description, Fallback::kNowhere,
                 [&](EntryWriter& writer) { writer.add(serialise(value.emplace(build()))); });
    if (!value) value = find_value<T>(id);
    return value ? std::move(*value) : build();
  }
  /// Replaces an entry of one chunk, if the disk cache takes it.
  void put(const EntryId& id, const std::string& description, ByteView bytes);

  /// Reads a chunk from the fastest tier that has it, and counts the hit or miss. The view lasts until `buffer` changes
  /// or memory is reclaimed.
  ByteView read(const Entry& entry, size_t chunk, Bytes& buffer);
  /// Makes `prefetch` bypass the page cache until the pass ends, if the budget has room. Call it between parallel
  /// stages.
  void bypass_page_cache(uint64_t usual_chunk_bytes);
  /// Starts fetching a chunk that will soon be read.
  void prefetch(const Entry& entry, size_t chunk) const;
  /// Marks the end of a pass over the data. Until then, a read of an entry that this job built counts as a miss.
  void end_pass();
  /// Frees the span scratch space if it is full. Returns whether it did.
  bool recycle_span_scratch();

  [[nodiscard]] std::map<std::string, TierReport> report() const;
  /// Returns `report()`, and resets the counts.
  [[nodiscard]] std::map<std::string, TierReport> take_report();

 private:
  [[nodiscard]] std::shared_ptr<ScratchFile> scratch_for(Fallback fallback) const;
  /// Records for the verdict whether an entry of blocks is in the disk cache. `entry` is null if it was not kept.
  void note_blocks(const EntryId& id, const Entry* entry);

  Context& context_;
  MemoryTier memory_;
  std::unique_ptr<DiskTier> disk_;
  std::unique_ptr<ReadAhead> ahead_;
  mutable std::mutex mutex_;
  std::shared_ptr<ScratchFile> job_scratch_;
  std::shared_ptr<ScratchFile> span_scratch_;
  std::map<EntryId, EntryHandle> job_entries_;
  std::map<EntryId, EntryHandle> span_entries_;
  std::set<EntryId> built_this_pass_;
  std::set<EntryId> damaged_;
  std::set<EntryId>
      unusable_on_disk_;  ///< Damaged entries that could not be removed from disk, and are not yet replaced.
  std::set<EntryId> noted_;
  uint64_t last_entry_bytes_ = 0;
  /// The reads of this pass for which the memory tier had no room.
  TierReport overflow_;
  bool has_overflowed_ = false;  ///< The memory tier was too small in an earlier pass.
  TierReport memory_report_;
  TierReport disk_report_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
