// Parses numbers and booleans as people write them. Each function expects trimmed text.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace headrace {

/// Parses a plain numeral, or one with a currency sign, a percent sign, an accountant's brackets or, if `grouped`,
/// thousands separators. A time of day gives its seconds since midnight.
[[nodiscard]] std::optional<double> parse_number(std::string_view text, char decimal, bool grouped);
/// Whether a numeral starts with a zero and another digit, as the postal code 00501 does.
[[nodiscard]] bool has_leading_zero(std::string_view text);

/// Whether `text` is a word rather than a malformed number: it has no digit, or is a spreadsheet's #DIV/0!.
[[nodiscard]] bool is_word(std::string_view text);

/// Parses true, false, yes and no in any letter case. If `lenient`, it also accepts t, f, y, n, 1 and 0.
[[nodiscard]] std::optional<bool> parse_boolean(std::string_view text, bool lenient);

/// Parses an optional minus sign and 1 to 15 digits. This is the fast path for most numeric cells.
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

/// Parses 1 to 8 digits with no leading zero, without branching on their count. It always reads 8 bytes from `text`.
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
