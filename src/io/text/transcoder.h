// Detects text encodings, converts them to UTF-8, and reports invalid text.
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

  /// Converts the whole characters at the start of `bytes` into `text`, and removes them from `bytes`. Returns false if
  /// it stops at bytes that are invalid in the encoding.
  bool convert(std::string& bytes, std::string& text);

  /// Returns any last letter that iconv held back in case an accent followed. Call it at the end of the input.
  [[nodiscard]] std::string finish();

 private:
  const std::unique_ptr<void, int (*)(void*)> converter_;
};

[[nodiscard]] bool is_known_encoding(const std::string& name);

/// Returns the encoding that a byte order mark at the start of `bytes` names, or else `given`. UTF-8 gives "".
[[nodiscard]] std::string encoding_of(std::string_view bytes, const std::string& given);

/// Returns the error for a line that is not valid in `encoding`. `excerpt` shows the place, and may be empty.
[[nodiscard]] Error bad_encoding(const std::string& file_name, uint64_t line, const std::string& encoding,
                                 std::string_view excerpt);

/// Throws unless `text`, which starts on `first_line`, is UTF-8.
void check_utf8(std::string_view text, const std::string& file_name, uint64_t first_line, char newline);

}  // namespace headrace
