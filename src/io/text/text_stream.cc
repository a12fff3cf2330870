#include "io/text/text_stream.h"

#include <array>

#include "io/unpack/containers.h"

namespace headrace {

TextStream::TextStream(const SourceFile& file, const Dialect& dialect)
    : file_(file),
      dialect_(dialect),
      unpacked_(dialect.container == Container::kNone ? nullptr : unpack(file, dialect)) {
  if (!dialect.encoding.empty()) transcoder_.emplace(dialect.encoding);
}

void TextStream::seek(uint64_t offset) {
  if (is_seekable(dialect_)) byte_offset_ = text_offset_ = offset;
  std::array<char, 16 * kKiB> passed{};
  while (text_offset_ < offset) {
    const size_t wanted = std::min<uint64_t>(passed.size(), offset - text_offset_);
    if (read(std::span(passed).first(wanted)) == 0) break;
    file_.check_cancelled();
  }
}

size_t TextStream::read(std::span<char> into) {
  into = into.first(std::min<uint64_t>(into.size(), dialect_.end_offset - std::min(text_offset_, dialect_.end_offset)));
  if (into.empty()) return 0;
  const size_t count = transcoder_ ? read_transcoded(into) : read_bytes(into);
  text_offset_ += count;
  if (!is_seekable(dialect_) && count > 0) {
    const size_t latest = std::min(count, kTailBytes);
    tail_.append(&into[count - latest], latest);
    if (tail_.size() >= 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  }
  return count;
}

std::string TextStream::tail() {
  if (!is_seekable(dialect_)) {
    seek(UINT64_MAX);
    return tail_.substr(tail_.size() - std::min(tail_.size(), kTailBytes));
  }
  std::string text(std::min<uint64_t>(kTailBytes, file_.source().size()), '\0');
  text.resize(file_.read(file_.source().size() - text.size(), std::as_writable_bytes(std::span(text))));
  return text;
}

size_t TextStream::read_bytes(std::span<char> into) {
  if (unpacked_) return unpacked_->read(into);
  const size_t count = file_.read(byte_offset_, std::as_writable_bytes(into));
  byte_offset_ += count;
  return count;
}

size_t TextStream::read_transcoded(std::span<char> into) {
  while (decoded_given_ == decoded_.size()) {
    const size_t kept = undecoded_.size();
    undecoded_.resize(kept + std::clamp(file_.read_size(), 64 * kKiB, kMiB));
    undecoded_.resize(kept + read_bytes(std::span(undecoded_).subspan(kept)));
    decoded_given_ = 0;
    if (undecoded_.empty()) {
      decoded_ = transcoder_.value().finish();
      break;
    }
    const bool ends_within_character = undecoded_.size() == kept;
    const bool is_valid = transcoder_.value().convert(undecoded_, decoded_);
    decoded_lines_ += std::ranges::count(decoded_, dialect_.newline);
    if (!is_valid || (ends_within_character && decoded_.empty()))
      throw bad_encoding(file_.source().name, decoded_lines_ + 1, dialect_.encoding, "");
  }
  const size_t count = decoded_.copy(into.data(), into.size(), decoded_given_);
  decoded_given_ += count;
  return count;
}

}  // namespace headrace
