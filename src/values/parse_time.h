// Parses dates and times as people write them. Each function expects trimmed text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace headrace {

/// A bit set of the day and month orders under which all of a column's dates are valid.
enum DateOrders : uint8_t { kDayFirst = 1, kMonthFirst = 2, kEitherOrder = 3 };

/// Returns seconds since 1970. A time without a zone is taken as UTC. `order` matters only for dates such as
/// 01/02/2024.
[[nodiscard]] std::optional<double> parse_time(std::string_view text, DateOrders order);
/// Parses `text` with the first of the strptime `formats` that fits. `%f` stands for the decimals of a second.
[[nodiscard]] std::optional<double> parse_time(std::string_view text, std::span<const std::string> formats);
/// Whether `text` parses as a time with the day first or with the month first.
[[nodiscard]] bool is_time_in_some_order(std::string_view text);
/// Whether a strptime format has a year, without which it cannot give a date.
[[nodiscard]] bool names_a_year(std::string_view format);

/// Parses a time of day as seconds from midnight UTC. An offset can make the result negative.
[[nodiscard]] std::optional<double> parse_clock(std::string_view text);

/// Returns the UTC offset in seconds that a time's text states, if it states one.
[[nodiscard]] std::optional<int32_t> utc_offset_of(std::string_view text);

/// Whether `text` has the parts of a date, even if `parse_time` does not know its format.
[[nodiscard]] bool looks_like_date(std::string_view text);
/// Whether `text` is a placeholder that databases store for "no date", such as 0000-00-00.
[[nodiscard]] bool is_null_date(std::string_view text);
/// Returns the fractional seconds in a time's text, as nanoseconds.
[[nodiscard]] int64_t nanoseconds_of(std::string_view text);

}  // namespace headrace
