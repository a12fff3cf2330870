#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/text/transcoder.h"
#include "io/unpack/byte_stream.h"
#include "values/layout.h"

namespace headrace {

/// A file's text from start to end: unpacked and, if it has another encoding, as UTF-8.
class TextStream {
 public:
  static constexpr size_t kTailBytes = 32 << 10;

  TextStream(const SourceFile& file, const Dialect& dialect);

  /// Whether it can go to any offset without reading what comes before.
  [[nodiscard]] static bool is_seekable(const Dialect& dialect) {
    return dialect.container == Container::kNone && dialect.encoding.empty();
  }
  /// Unless it is seekable, `offset` must not be behind.
  void seek(uint64_t offset);
  /// Returns 0 only at the end.
  size_t read(std::span<char> into);
  /// How far into the file it has come.
  [[nodiscard]] uint64_t file_offset() const { return unpacked_ ? unpacked_->file_offset() : byte_offset_; }
  /// The last kTailBytes of the text. Unless it is seekable, it reads on to the end.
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
