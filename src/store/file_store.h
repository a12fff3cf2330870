// Keeps Parquet files in the cache, so that another process can read them by path.
#pragma once

#include "runtime/work_folder.h"
#include "store/store.h"

namespace headrace {

struct StoredFile {
  Path path;
  Bytes note;
  bool is_new = false;  ///< This job built the file.
};

/// Stores cache entries that are also valid Parquet files. A file that the disk cache does not accept stays in a work
/// folder for as long as the FileStore lives. Thread-safe.
class FileStore {
 public:
  /// Writes the file, and returns a note to keep with it.
  using Builder = std::function<Bytes(const Path&)>;

  enum class Check : uint8_t { kFooter, kEveryByte };

  FileStore(Context& context, Store& store) : context_(context), store_(store) {}

  /// Returns nothing if the entry is absent or fails the check.
  [[nodiscard]] std::optional<StoredFile> find(const EntryId& id, Check check);
  /// Finds the file, or builds it. If several processes ask at once, one builds it while the others wait.
  [[nodiscard]] StoredFile get_or_build(const EntryId& id, const std::string& description, Check check,
                                        const Builder& build);

  /// Returns the size of the Parquet file as it was built, without the bytes that the cache appended.
  [[nodiscard]] static uint64_t parquet_size(const File& file);

  /// Returns the work folder, which is on the cache's disk if that is writable.
  [[nodiscard]] WorkFolder& work_folder();
  /// Returns the error for a full disk under the work folder. It names the folder and the option that chooses it.
  /// `room` says how much space is needed.
  [[nodiscard]] Error out_of_space(const std::string& message, std::string_view room);
  [[nodiscard]] Store& store() { return store_; }

 private:
  /// Moves a file into the cache. Returns whether that was possible.
  bool adopt(const StoredFile& file, EntryIndex index);

  Context& context_;
  Store& store_;
  std::mutex mutex_;
  std::optional<WorkFolder> work_folder_;
  std::map<EntryId, StoredFile> verified_;  ///< The files that this job has built, or has checked byte by byte.
};

}  // namespace headrace
