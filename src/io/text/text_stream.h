#pragma once

#include <arrow/util/compression.h>

#include <memory>

#include "io/layout.h"
#include "io/source/source.h"

namespace headrace {

/// A file's text from start to end: decompressed and, if it was UTF-16, as UTF-8.
class TextStream {
 public:
  TextStream(const SourceFile& file, const Dialect& dialect);
  ~TextStream();

  /// Whether it can go to any offset without reading what comes before.
  [[nodiscard]] static bool is_seekable(const Dialect& dialect) {
    return dialect.compression == Compression::kNone &&
           (dialect.encoding == TextEncoding::kUtf8 || dialect.encoding == TextEncoding::kWindows1252);
  }
  /// Unless it is seekable, `offset` must not be behind.
  void seek(uint64_t offset);
  /// Returns 0 only at the end.
  size_t read(std::span<char> into);
  /// How far into the file it has come.
  [[nodiscard]] uint64_t file_offset() const { return byte_offset_ - unread_.size(); }

 private:
  size_t read_bytes(std::span<char> into);
  size_t decompress(std::span<char> into);
  size_t read_utf16(std::span<char> into);

  const SourceFile& file_;
  const TextEncoding encoding_;
  const bool seekable_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  Bytes compressed_;
  ByteView unread_;
  uint64_t expanded_ = 0;
  uint64_t byte_offset_ = 0;
  uint64_t text_offset_ = 0;
  std::string undecoded_;
  std::string decoded_;
};

/// Returns `text` as valid UTF-8, using `storage` if it has to change. Bytes that are not UTF-8 are taken as
/// Windows-1252, as are all bytes in that encoding.
[[nodiscard]] std::string_view to_utf8(std::string_view text, TextEncoding encoding, std::string& storage);

}  // namespace headrace
