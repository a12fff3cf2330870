#pragma once

#include "runtime/work_folder.h"
#include "store/store.h"

namespace headrace {

struct StoredFile {
  Path path;
  Bytes note;
  bool is_new = false;  ///< This job built it.
};

/// Cache entries that are also whole Parquet files, for another process to read by their paths. What the disk cache
/// does not take stays in a work folder for as long as this lives. Thread-safe.
class FileStore {
 public:
  /// Writes the file, and returns a note to keep with it.
  using Builder = std::function<Bytes(const Path&)>;

  enum class Check : uint8_t { kFooter, kEveryByte };

  FileStore(Context& context, Store& store) : context_(context), store_(store) {}

  /// Nothing if the entry is absent or fails the check.
  [[nodiscard]] std::optional<StoredFile> find(const EntryId& id, Check check);
  /// Of several processes that ask at once, one builds while the others wait.
  [[nodiscard]] StoredFile get_or_build(const EntryId& id, const std::string& description, Check check,
                                        const Builder& build);

  /// How many of a stored file's first bytes are the Parquet file that was built.
  [[nodiscard]] static uint64_t parquet_size(const File& file);

  /// On the cache's disk, where that can be written to.
  [[nodiscard]] WorkFolder& work_folder();
  /// For when the work folder's disk is full. It names that folder, and the option that chooses it. `room` says how
  /// much is needed.
  [[nodiscard]] Error out_of_space(const std::string& message, std::string_view room);
  [[nodiscard]] Store& store() { return store_; }

 private:
  /// Moves a file into the cache. Returns whether that was possible.
  bool adopt(const StoredFile& file, EntryIndex index);

  Context& context_;
  Store& store_;
  std::mutex mutex_;
  std::optional<WorkFolder> work_folder_;
  std::map<EntryId, StoredFile> sound_;  ///< Built or checked in full.
};

}  // namespace headrace
