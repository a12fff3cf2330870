// Scanning steps that the number and time parsers share. Each `take_` function removes what it finds from the text.
#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace headrace {

/// Whether `c` is the UTF-8 lead byte of a Chinese or Japanese character. Those scripts have no spaces between words.
constexpr bool starts_ideograph(char c) {
  return static_cast<unsigned char>(c) >= 0xe3 && static_cast<unsigned char>(c) <= 0xe9;
}

inline bool take_prefix(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return true;
  }
  return false;
}

inline bool take_suffix(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.ends_with(choice)) continue;
    text.remove_suffix(choice.size());
    return true;
  }
  return false;
}

inline std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

/// Parses all of `text` as a decimal or scientific numeral, with `decimal` as its decimal mark.
inline std::optional<double> parse_plain(std::string_view text, char decimal) {
  const fast_float::parse_options options(
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus, decimal);
  double value = 0;
  const char* end = std::to_address(text.end());
  const auto result = fast_float::from_chars_advanced(std::to_address(text.begin()), end, value, options);
  return result.ptr == end && result.ec != std::errc::invalid_argument ? std::optional(value) : std::nullopt;
}

}  // namespace headrace
