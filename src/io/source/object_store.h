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
  std::string version;  ///< A remote file's ETag, or its time. Empty if the listing does not say.
};

/// A request that failed. The cause comes from its status or error code, and never from its message.
class RemoteFailure : public std::runtime_error {
 public:
  enum class Cause : uint8_t {
    kPassing,  ///< Throttled, dropped or timed out, and so worth another try.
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
  /// Fills its argument with the next bytes of what is being written.
  using Contents = std::function<void(std::span<std::byte>)>;

  virtual ~ObjectStore() = default;

  /// With its size and version. Nothing if the path is a folder's, or nobody's.
  [[nodiscard]] virtual std::optional<FolderItem> find_file(const std::string& path) = 0;
  /// What a folder holds, which is nothing if it does not exist. It may stop once it has `enough`.
  [[nodiscard]] virtual std::vector<FolderItem> list(const std::string& folder, size_t enough = SIZE_MAX) = 0;
  /// Fills `into`, which lies within the file.
  virtual void read(const FolderItem& file, uint64_t offset, std::span<std::byte> into) = 0;
  /// Whether `read` fails once the file has another version, so that nobody need ask afterwards.
  [[nodiscard]] virtual bool checks_versions() const = 0;
  /// Throws if the bucket is known not to exist. A key may be allowed to write objects and yet not to look at it.
  virtual void check_bucket(const std::string& bucket) = 0;
  /// The file appears whole or not at all.
  virtual void write(const std::string& path, uint64_t size, const Contents& next) = 0;

  /// Keeps a small file that has been fetched, on the local disk, since a job opens each file several times.
  void keep_copy(const Context& context, const FolderItem& file, ByteView bytes);
  /// Returns false if there is no copy of that version.
  [[nodiscard]] bool read_copy(const FolderItem& file, std::span<std::byte> into) const;

 private:
  mutable std::mutex mutex_;
  std::optional<ScratchFile> copies_;
  std::map<std::pair<std::string, std::string>, uint64_t> copy_addresses_;  ///< By path and version.
};

}  // namespace headrace
