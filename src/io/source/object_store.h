// The interface to a remote file store, such as S3.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/scratch_file.h"

namespace headrace {

/// A file or a folder, as a listing shows it.
struct FolderItem {
  std::string path;
  bool is_folder = false;
  uint64_t size = 0;
  std::string version;  ///< A remote file's ETag, or its modification time. Empty if the listing does not say.
};

/// A request that failed. The cause comes from its status or error code, and never from its message.
class RemoteFailure : public std::runtime_error {
 public:
  enum class Cause : uint8_t {
    kTransient,  ///< Throttled, dropped or timed out, and so worth another try.
    kDenied,
    kAbsent,
    kChanged,  ///< The file is no longer the version that was asked for.
    kRefused,
  };

  RemoteFailure(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// A server that holds files. Each method makes one attempt, and throws a RemoteFailure if that fails. Thread-safe.
class ObjectStore {
 public:
  /// Fills its argument with the next bytes of the file that is being written.
  using Contents = std::function<void(std::span<std::byte>)>;

  virtual ~ObjectStore() = default;

  /// Returns the file at `path` with its size and version, or nothing if that is a folder or does not exist.
  [[nodiscard]] virtual std::optional<FolderItem> find_file(const std::string& path) = 0;
  /// Lists a folder. One that does not exist is empty. The listing may stop once it has `enough` items.
  [[nodiscard]] virtual std::vector<FolderItem> list(const std::string& folder, size_t enough = SIZE_MAX) = 0;
  /// Fills `into` from `offset`. The range must lie within the file.
  virtual void read(const FolderItem& file, uint64_t offset, std::span<std::byte> into) = 0;
  /// Whether `read` fails if the file's version has changed, so that callers need not check afterwards.
  [[nodiscard]] virtual bool checks_versions() const = 0;
  /// Throws if the bucket is known not to exist. Other failures are ignored, since credentials may allow writing
  /// objects but not inspecting the bucket.
  virtual void check_bucket(const std::string& bucket) = 0;
  /// Writes a file of `size` bytes, which appears whole or not at all.
  virtual void write(const std::string& path, uint64_t size, const Contents& next) = 0;

  /// Keeps a copy of a small fetched file on the local disk, since a job opens each file several times.
  void keep_copy(const Context& context, const FolderItem& file, ByteView bytes);
  /// Fills `into` from the kept copy. Returns false if there is no copy of that version.
  [[nodiscard]] bool read_copy(const FolderItem& file, std::span<std::byte> into) const;

 private:
  mutable std::mutex mutex_;
  std::optional<ScratchFile> copies_;
  std::map<std::pair<std::string, std::string>, uint64_t> copy_addresses_;  ///< By path and version.
};

}  // namespace headrace
