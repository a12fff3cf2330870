// UTF-8 decoding and Unicode normalisation, through utf8proc.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headrace {

struct Utf8Character {
  int32_t code_point = 0;
  size_t length = 0;  ///< The length in bytes, or 0 if the text is empty or does not start with valid UTF-8.
};

[[nodiscard]] Utf8Character first_character(std::string_view text);

/// Returns `text` in Unicode's normal form C (NFC). Text that is not valid UTF-8 is returned unchanged.
[[nodiscard]] std::string composed(std::string_view text);
/// Like `composed`, but also removes letter case, invisible characters and variants such as full-width letters
/// (NFKC_Casefold).
[[nodiscard]] std::string case_folded(std::string_view text);

}  // namespace headrace
