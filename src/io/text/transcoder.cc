#include "io/text/transcoder.h"

#include <iconv.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/format.h"
#include "base/text.h"

namespace headrace {
namespace {

/// Returns an encoding's name in lower case, with Python's spellings translated to iconv's.
std::string iconv_name(const std::string& name) {
  std::string folded = lower(name);
  if (folded.starts_with("utf") || folded.starts_with("latin") || folded.starts_with("euc"))
    std::ranges::replace(folded, '_', '-');
  if (folded == "utf8" || folded == "utf-8-sig") return "utf-8";
  return folded == "latin-1" ? "latin1" : folded;
}

/// Returns null if iconv does not know the encoding.
iconv_t open_converter(const std::string& encoding) {
  // After a slash, iconv takes options that would let invalid bytes pass.
  if (encoding.empty() || encoding.find('/') != std::string::npos) return nullptr;
  iconv_t converter = iconv_open("UTF-8", iconv_name(encoding).c_str());
  return std::bit_cast<intptr_t>(converter) == -1 ? nullptr : converter;
}

}  // namespace

Transcoder::Transcoder(const std::string& encoding) : converter_(open_converter(encoding), iconv_close) {
  if (converter_) return;
  throw Error(ErrorKind::kUsage, "bad_option", formatted("[--encoding]: {} is not known"_msg, quote(encoding)),
              "Give a name that `iconv -l` lists.");
}

bool Transcoder::convert(std::string& bytes, std::string& text) {
  constexpr size_t kMaxCharacterBytes = 4;
  text.resize(kMaxCharacterBytes * bytes.size());
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  const bool is_valid = iconv(converter_.get(), &in, &in_left, &out, &out_left) != SIZE_MAX || errno != EILSEQ;
  bytes.erase(0, bytes.size() - in_left);
  text.resize(text.size() - out_left);
  return is_valid;
}

std::string Transcoder::finish() {
  std::array<char, 16> text{};
  char* out = text.data();
  size_t out_left = text.size();
  iconv(converter_.get(), nullptr, nullptr, &out, &out_left);
  return {text.data(), out};
}

bool is_known_encoding(const std::string& name) {
  return std::unique_ptr<void, int (*)(void*)>(open_converter(name), iconv_close) != nullptr;
}

std::string encoding_of(std::string_view bytes, const std::string& given) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{{{"\xef\xbb\xbf", ""},
                                                                            {"\xff\xfe\0\0"sv, "utf-32le"},
                                                                            {"\0\0\xfe\xff"sv, "utf-32be"},
                                                                            {"\xff\xfe", "utf-16le"},
                                                                            {"\xfe\xff", "utf-16be"}}};
  for (const auto& [mark, encoding] : kMarks) {
    if (bytes.starts_with(mark)) return encoding;
  }
  return iconv_name(given) == "utf-8" ? "" : iconv_name(given);
}

Error bad_encoding(const std::string& file_name, uint64_t line, const std::string& encoding, std::string_view excerpt) {
  return {ErrorKind::kData, "bad_encoding",
          formatted("{}, line {}: the text is not {}{}", file_name, line,
                    encoding.empty() ? "UTF-8" : printable(encoding), excerpt.empty() ? "" : ", at " + quote(excerpt)),
          "Pass the file's encoding to [--encoding], such as windows-1252 (Excel in Western Europe and America), "
          "windows-1251, shift_jis or gb18030."_msg};
}

void check_utf8(std::string_view text, const std::string& file_name, uint64_t first_line, char newline) {
  if (simdjson::validate_utf8(text)) return;
  size_t fault = 0;
  while (const size_t length = utf8_length(text.substr(fault))) fault += length;
  const size_t start = text.substr(0, fault).find_last_of(std::string{newline, ',', ';', '\t'}) + 1;
  const size_t end = std::min(text.find_first_of(std::string{newline, ',', ';', '\t', '\r'}, fault), text.size());
  const size_t shown = std::max(start, fault - std::min<size_t>(fault, 24));
  throw bad_encoding(file_name, first_line + std::ranges::count(text.substr(0, fault), newline), "",
                     text.substr(shown, end - shown));
}

}  // namespace headrace
