// Reads a text file as UTF-8, whatever its compression and encoding.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/layout.h"
#include "io/text/transcoder.h"
#include "io/unpack/byte_stream.h"

namespace headrace {

/// A stream of a file's text, unpacked and converted to UTF-8. Offsets count bytes of that text.
class TextStream {
 public:
  static constexpr size_t kTailBytes = 32 << 10;

  TextStream(const SourceFile& file, const Dialect& dialect);

  /// Whether the stream can go to any offset without reading what comes before.
  [[nodiscard]] static bool is_seekable(const Dialect& dialect) {
    return dialect.container == Container::kNone && dialect.encoding.empty();
  }
  /// Moves to `offset`. Unless the stream is seekable, it can only move forwards.
  void seek(uint64_t offset);
  /// Returns the number of bytes read, which is 0 only at the end.
  size_t read(std::span<char> into);
  /// Returns how many bytes of the stored file have been consumed.
  [[nodiscard]] uint64_t file_offset() const { return unpacked_ ? unpacked_->file_offset() : byte_offset_; }
  /// Returns the last kTailBytes of the text. Unless the stream is seekable, this reads on to the end.
  [[nodiscard]] std::string tail();

 private:
  size_t read_bytes(std::span<char> into);
  size_t read_transcoded(std::span<char> into);

  const SourceFile& file_;
  const Dialect dialect_;
  const std::unique_ptr<ByteStream> unpacked_;
  uint64_t byte_offset_ = 0;
  uint64_t text_offset_ = 0;
  std::string tail_;
  std::optional<Transcoder> transcoder_;
  std::string undecoded_;
  std::string decoded_;
  size_t decoded_given_ = 0;
  uint64_t decoded_lines_ = 0;
};

}  // namespace headrace
