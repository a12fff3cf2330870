// Local files: reads and writes at an offset, locks, and atomic replacement.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include "base/archive.h"

namespace headrace {

using Path = std::filesystem::path;

/// A failed file operation. The caller knows what the file is for, so it decides what the user is told.
class FileError : public std::system_error {
 public:
  FileError(int number, const Path& path) : std::system_error(number, std::generic_category(), path.string()) {}
  [[nodiscard]] std::string reason() const { return code().message(); }
  [[nodiscard]] bool out_of_space() const;
};

/// A file's identity, size and times. Any write changes the stamp, unless it falls in the same clock tick as the last
/// one.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;

  bool operator==(const FileStamp&) const = default;
  void fields(auto& archive) { archive(device, inode, size, modified_ns, changed_ns); }
};

/// Returns nothing if the file does not exist or cannot be examined.
[[nodiscard]] std::optional<FileStamp> stamp_of(const Path& path);
/// Returns the wall-clock time in nanoseconds since 1970, as in FileStamp.
[[nodiscard]] int64_t now_ns();

/// An open file. Reads and writes name their offset, so threads can share one. Failures throw FileError.
class File {
 public:
  File() = default;
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] static File open(const Path& path);
  /// Opens a file that exists, for writing. Symbolic links are refused.
  [[nodiscard]] static File open_for_writing(const Path& path);
  /// Opens for writing, without truncating. A new file gets `mode`. Symbolic links are refused.
  [[nodiscard]] static File create(const Path& path, unsigned mode);
  /// Creates a private file in `folder`. It has no name, so it disappears when it is closed or the process dies.
  [[nodiscard]] static File temporary(const Path& folder);

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] const Path& path() const { return path_; }
  /// Returns a path that opens this file, even if it has no name. The path is valid in this process while the file is
  /// open.
  [[nodiscard]] Path descriptor_path() const;
  [[nodiscard]] FileStamp stamp() const;

  /// Fills `into` unless the file ends first. Returns the bytes read.
  [[nodiscard]] size_t read(uint64_t offset, std::span<std::byte> into) const;
  /// Fills `into`, or throws Corrupt if the file ends first.
  void read_exactly(uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] Bytes read_all() const;
  /// Asks the kernel to start reading a range, without waiting for it.
  void prefetch(uint64_t offset, uint64_t size) const;

  void write(uint64_t offset, ByteView bytes) const;
  void truncate() const;
  void sync() const;
  void set_mode(unsigned mode) const;
  enum class Lock : uint8_t { kTaken, kHeldByOther, kUnavailable };
  /// Tries to take an exclusive lock, which lasts until the file is closed or the process dies. On NFS, the lock works
  /// only on a regular file that is open for writing. Some file systems have no locks at all.
  [[nodiscard]] Lock try_lock() const;
  /// Returns whether `path()` still names this file.
  [[nodiscard]] bool is_at_path() const;

 private:
  File(int descriptor, Path path);

  int descriptor_ = -1;
  Path path_;
};

/// A file that is written at a draft path and then renamed, so that it appears at its final path whole or not at all.
/// The writer locks the draft, so there is one writer at a time, and the next writer takes over the draft of one that
/// was killed. On a file system without locks, each writer gets a draft of its own.
class DraftFile {
 public:
  /// Waits for the draft's lock, calling `while_waiting` now and then.
  DraftFile(const Path& draft, unsigned mode, const std::function<void()>& while_waiting);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  [[nodiscard]] const File& file() const { return file_; }
  void publish(const Path& final_path);

 private:
  File file_;
};

/// Removes `path` if it is certain that no living process holds its lock. Returns true if the file may still be in use.
bool remove_if_abandoned(const Path& path);

/// Swaps two files or folders atomically. Returns false if that fails, as it does if one of them is missing or the file
/// system cannot swap.
[[nodiscard]] bool try_exchange(const Path& first, const Path& second);

}  // namespace headrace
