// Reads and writes the entries of the store.
#pragma once

#include <memory>

#include "runtime/scratch_file.h"
#include "store/disk_tier.h"
#include "store/read_ahead.h"

namespace headrace {

/// A list of checksummed chunks, in the disk cache or in a scratch file. Thread-safe.
class Entry {
 public:
  /// Makes an entry that is in the disk cache. If `file` is not open, each read opens `path`.
  Entry(EntryIndex index, Path path, File file)
      : index_(std::move(index)), path_(std::move(path)), file_(std::move(file)) {}
  Entry(EntryIndex index, std::shared_ptr<ScratchFile> scratch)
      : index_(std::move(index)), scratch_(std::move(scratch)) {}

  [[nodiscard]] const EntryId& id() const { return index_.id; }
  [[nodiscard]] bool is_cached() const { return scratch_ == nullptr; }
  [[nodiscard]] size_t size() const { return index_.chunks.size(); }
  [[nodiscard]] uint64_t chunk_bytes(size_t chunk) const { return index_.chunks.at(chunk).size; }

  /// Reads a chunk into `buffer`, which only grows, and returns a view of it. Throws Corrupt if the chunk is damaged.
  ByteView read(size_t chunk, Bytes& buffer, ReadAhead* ahead = nullptr) const;
  /// Like `read`, but into `bytes`, which must have exactly the chunk's size.
  void read_into(size_t chunk, std::span<std::byte> bytes) const;
  /// Starts fetching a chunk: through `ahead` if that is possible, and otherwise into the page cache.
  void prefetch(size_t chunk, ReadAhead* ahead) const;

  template <class T>
  [[nodiscard]] T value(size_t chunk) const {
    Bytes buffer;
    return deserialise<T>(read(chunk, buffer));
  }

 private:
  EntryIndex index_;
  Path path_;
  File file_;
  std::shared_ptr<ScratchFile> scratch_;
};

using EntryHandle = std::shared_ptr<const Entry>;

/// Writes the chunks of a new entry. They go to the disk cache for as long as it has room and can be written. Otherwise
/// all of them go to `scratch`, or are dropped if `scratch` is null.
class EntryWriter {
 public:
  /// If the cache accepts entries, this waits for any other process that is writing the same one.
  EntryWriter(Context& context, DiskTier* disk, EntryIndex index, std::shared_ptr<ScratchFile> scratch);
  EntryWriter(const EntryWriter&) = delete;
  EntryWriter& operator=(const EntryWriter&) = delete;
  ~EntryWriter();

  void add(ByteView chunk);
  [[nodiscard]] bool is_caching() const { return draft_.has_value(); }
  /// Returns whether added chunks are kept anywhere.
  [[nodiscard]] bool is_keeping() const { return is_caching() || scratch_ != nullptr; }

  /// Moves the chunks written so far to `scratch`, where the rest will go too. Call it only while `is_caching()`.
  void leave_cache();
  /// Completes the entry and returns it, or null if the chunks were dropped.
  EntryHandle finish();
  [[nodiscard]] uint64_t bytes() const { return size_; }
  [[nodiscard]] double write_seconds() const { return write_seconds_; }

 private:
  bool write_draft(ByteView bytes);

  DiskTier* disk_;
  EntryIndex index_;
  std::shared_ptr<ScratchFile> scratch_;
  std::optional<DraftFile> draft_;
  uint64_t size_ = 0;
  uint64_t admitted_ = 0;
  double write_seconds_ = 0;
  Stopwatch started_;
};

}  // namespace headrace
