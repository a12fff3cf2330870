// Numbers, booleans and times, as people write them. Each function takes text without padding.
#pragma once

#include <optional>
#include <string_view>

#include "io/layout.h"

namespace headrace {

/// Plain numerals, and those with grouped digits, a currency sign, a percent sign or an accountant's brackets.
/// A time of day is its seconds since midnight.
[[nodiscard]] std::optional<double> parse_number(std::string_view text, char decimal, bool grouped);
/// Whether a numeral starts like a postal code, such as 00501.
[[nodiscard]] bool has_leading_zero(std::string_view text);

/// true, false, yes and no in any letter case. If `lenient`, also t, f, y, n, 1 and 0.
[[nodiscard]] std::optional<bool> parse_boolean(std::string_view text, bool lenient);

/// Seconds since 1970. A time without a zone is taken as UTC. `order` matters only for dates such as 01/02/2024.
[[nodiscard]] std::optional<double> parse_time(std::string_view text, DateOrders order);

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

}  // namespace headrace
