// Numbers and booleans, as people write them. Each function takes text without padding.
#pragma once

#include <cstring>
#include <optional>
#include <string_view>

#include "values/layout.h"

namespace headrace {

/// Plain numerals, and those with grouped digits, a currency sign, a percent sign or an accountant's brackets.
/// A time of day is its seconds since midnight.
[[nodiscard]] std::optional<double> parse_number(std::string_view text, char decimal, bool grouped);
/// Whether a numeral starts like a postal code, such as 00501.
[[nodiscard]] bool has_leading_zero(std::string_view text);

/// Whether it is a word and no damaged number: it has no digit, or is a spreadsheet's #DIV/0!.
[[nodiscard]] bool is_word(std::string_view text);

/// true, false, yes and no in any letter case. If `lenient`, also t, f, y, n, 1 and 0.
[[nodiscard]] std::optional<bool> parse_boolean(std::string_view text, bool lenient);

/// The value of an optional minus and 1 to 15 digits, which most numeric cells are.
inline bool parse_small_integer(std::string_view text, double& value) {
  const size_t sign = !text.empty() && text[0] == '-' ? 1 : 0;
  if (text.size() - sign - 1 >= 15) return false;
  int64_t digits = 0;
  for (size_t i = sign; i < text.size(); ++i) {
    const auto digit = static_cast<unsigned>(text[i] - '0');
    if (digit > 9) return false;
    digits = digits * 10 + digit;
  }
  value = static_cast<double>(sign != 0 ? -digits : digits);
  return true;
}

/// The same for 1 to 8 digits with no leading zero, without a branch on their number. It reads 8 bytes from `text`.
inline bool parse_padded_digits(const char* text, size_t size, double& value) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  word = (word ^ '0' * kEachByte) << (64 - 8 * size);
  const bool is_plain = ((word | (word + 0x76 * kEachByte)) & 0x80 * kEachByte) == 0;
  word = (word * 10 + (word >> 8)) & 0x00ff'00ff'00ff'00ff;
  word = (word * 100 + (word >> 16)) & 0x0000'ffff'0000'ffff;
  value = static_cast<int32_t>(word * 10000 + (word >> 32));
  return (static_cast<unsigned>(is_plain) &
          (static_cast<unsigned>(text[0] != '0') | static_cast<unsigned>(size == 1))) != 0;
}

}  // namespace headrace
