// Reads zip and xz files through libarchive.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "io/unpack/byte_stream.h"

struct archive;

namespace headrace {

/// Reads the files in a zip archive one after another. An xz file is treated as an archive with one member.
class Archive final : public ByteStream {
 public:
  enum class Kind : uint8_t { kZip, kXz };

  Archive(const SourceFile& file, Kind kind);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() override;

  /// Moves to the next file, and returns its path in the archive, or nothing at the end.
  std::optional<std::string> next_member();
  /// Reads from the current file.
  size_t read(std::span<char> into) override;
  [[nodiscard]] uint64_t file_offset() const override { return bytes_read_; }

 private:
  /// Gives libarchive the file's next bytes.
  int64_t fill(const void** bytes) noexcept;
  int64_t seek(int64_t offset, int whence) noexcept;
  [[noreturn]] void fail() const;

  const SourceFile& file_;
  const std::unique_ptr<archive, int (*)(archive*)> archive_;
  Bytes buffer_;
  uint64_t position_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t unpacked_bytes_ = 0;
  size_t members_ = 0;
  std::exception_ptr read_failure_;
};

/// Returns the paths of the files in a zip archive.
[[nodiscard]] std::vector<std::string> zip_members(const SourceFile& file);

/// Returns the memory that unpacking an xz file takes: its dictionary, or as much of that as the file can fill.
[[nodiscard]] uint64_t xz_dictionary_bytes(const SourceFile& file);

}  // namespace headrace
