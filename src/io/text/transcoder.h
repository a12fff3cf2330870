#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "headrace/error.h"

namespace headrace {

/// Turns text of some encoding into UTF-8, through iconv.
class Transcoder {
 public:
  explicit Transcoder(const std::string& encoding);

  /// Converts the whole characters at the start of `bytes`, and removes them from it. Returns false if it stops at
  /// bytes that the encoding does not have.
  bool convert(std::string& bytes, std::string& text);

  /// At the end: any last letter that was held back, in case an accent followed.
  [[nodiscard]] std::string finish();

 private:
  const std::unique_ptr<void, int (*)(void*)> converter_;
};

[[nodiscard]] bool is_known_encoding(const std::string& name);

/// The encoding that a byte order mark at the start of `bytes` names, or else `given`. It is empty for UTF-8.
[[nodiscard]] std::string encoding_of(std::string_view bytes, const std::string& given);

/// For a line that is not in `encoding`. `excerpt` shows the place, if it can be shown.
[[nodiscard]] Error bad_encoding(const std::string& file_name, uint64_t line, const std::string& encoding,
                                 std::string_view excerpt);

/// Throws unless `text`, which starts on `first_line`, is UTF-8.
void check_utf8(std::string_view text, const std::string& file_name, uint64_t first_line, char newline);

}  // namespace headrace
