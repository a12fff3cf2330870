#include "io/text/text_stream.h"

#include <simdjson.h>

#include <array>

#include "io/arrow_status.h"
#include "io/limits.h"

namespace headrace {
namespace {

void append_utf8(char32_t code, std::string& out) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLeads.at(extra) | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

char32_t from_windows_1252(unsigned char byte) {
  static constexpr std::u16string_view kHigh =
      u"\u20ac\x81\u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160\u2039\u0152\x8d\u017d\x8f"
      u"\x90\u2018\u2019\u201c\u201d\u2022\u2013\u2014\u02dc\u2122\u0161\u203a\u0153\x9d\u017e\u0178";
  return byte >= 0x80 && byte < 0xa0 ? kHigh[byte - 0x80] : byte;
}

}  // namespace

TextStream::TextStream(const SourceFile& file, const Dialect& dialect)
    : file_(file), encoding_(dialect.encoding), seekable_(is_seekable(dialect)) {
  if (dialect.compression == Compression::kNone) return;
  const auto kind = dialect.compression == Compression::kGzip   ? arrow::Compression::GZIP
                    : dialect.compression == Compression::kZstd ? arrow::Compression::ZSTD
                                                                : arrow::Compression::BZ2;
  codec_ = check(arrow::util::Codec::Create(kind));
  decompressor_ = check(codec_->MakeDecompressor());
}

TextStream::~TextStream() = default;

void TextStream::seek(uint64_t offset) {
  if (seekable_) byte_offset_ = text_offset_ = offset;
  std::array<char, 4096> passed{};
  while (text_offset_ < offset &&
         read(std::span(passed).first(std::min<uint64_t>(passed.size(), offset - text_offset_))) > 0) {
  }
}

size_t TextStream::read(std::span<char> into) {
  const bool is_utf16 = encoding_ == TextEncoding::kUtf16Le || encoding_ == TextEncoding::kUtf16Be;
  const size_t count = is_utf16 ? read_utf16(into) : read_bytes(into);
  text_offset_ += count;
  return count;
}

size_t TextStream::read_bytes(std::span<char> into) {
  if (decompressor_) return decompress(into);
  const size_t count = file_.read(byte_offset_, std::as_writable_bytes(into));
  byte_offset_ += count;
  return count;
}

size_t TextStream::decompress(std::span<char> into) {
  while (true) {
    if (unread_.empty()) {
      compressed_.resize(std::max(file_.read_size(), 64 * kKiB));
      unread_ = std::span(compressed_).first(file_.read(byte_offset_, compressed_));
      byte_offset_ += unread_.size();
    }
    if (decompressor_->IsFinished()) {
      if (unread_.empty()) return 0;
      check(decompressor_->Reset());  // Compressed files may be joined end to end.
    }
    const auto step =
        check(decompressor_->Decompress(std::ssize(unread_), reinterpret_cast<const uint8_t*>(unread_.data()),
                                        std::ssize(into), reinterpret_cast<uint8_t*>(into.data())));
    unread_ = unread_.subspan(step.bytes_read);
    expanded_ += step.bytes_written;
    if (expanded_ > std::max(kExpansionAllowance, kMaxExpansion * byte_offset_)) {
      throw Error(
          ErrorKind::kData, "expansion_limit",
          formatted("{} expands to more than {} times its size", file_.source().name, format_count(kMaxExpansion)),
          "Real tables do not. If you trust it, decompress it first.");
    }
    if (step.bytes_written > 0) return step.bytes_written;
    if (step.bytes_read == 0 && !decompressor_->IsFinished()) throw ArrowFailure("its compressed data is cut short");
  }
}

size_t TextStream::read_utf16(std::span<char> into) {
  while (decoded_.empty()) {
    const size_t kept = undecoded_.size();
    undecoded_.resize(kept + std::max(file_.read_size(), 64 * kKiB));
    undecoded_.resize(kept + read_bytes(std::span(undecoded_).subspan(kept)));
    if (undecoded_.size() == kept && kept > 0) throw ArrowFailure("it ends in the middle of a UTF-16 character");
    if (undecoded_.empty()) return 0;
    const size_t high = encoding_ == TextEncoding::kUtf16Le ? 1 : 0;
    const auto unit = [&](size_t at) -> char32_t {
      return static_cast<unsigned char>(undecoded_[at + high]) << 8 |
             static_cast<unsigned char>(undecoded_[at + 1 - high]);
    };
    size_t at = 0;
    for (; at + 2 <= undecoded_.size(); at += 2) {
      char32_t code = unit(at);
      if (code >> 10 == 0x36 && at + 4 > undecoded_.size()) break;
      if (code >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37)
        code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at += 2) & 0x3ff));
      append_utf8(code >> 11 == 0x1b ? U'\ufffd' : code, decoded_);
    }
    undecoded_.erase(0, at);
  }
  const size_t count = decoded_.copy(into.data(), into.size());
  decoded_.erase(0, count);
  return count;
}

std::string_view to_utf8(std::string_view text, TextEncoding encoding, std::string& storage) {
  const bool every_byte = encoding == TextEncoding::kWindows1252;
  if (!every_byte && simdjson::validate_utf8(text)) return text;
  storage.clear();
  while (!text.empty()) {
    const size_t length = every_byte ? 0 : utf8_length(text);
    if (length == 0) append_utf8(from_windows_1252(text[0]), storage);
    storage += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return storage;
}

}  // namespace headrace
