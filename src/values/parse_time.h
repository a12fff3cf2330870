// Dates and times, as people write them. Each function takes text without padding.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "values/layout.h"

namespace headrace {

/// Seconds since 1970. A time without a zone is taken as UTC. `order` matters only for dates such as 01/02/2024.
[[nodiscard]] std::optional<double> parse_time(std::string_view text, DateOrders order);
/// The same, by the first of some strptime formats that fits. `%f` stands for the decimals of a second.
[[nodiscard]] std::optional<double> parse_time(std::string_view text, std::span<const std::string> formats);
/// Whether it is a time with either order of day and month.
[[nodiscard]] bool is_time_in_some_order(std::string_view text);
/// Whether a strptime format has a year, without which it gives no date.
[[nodiscard]] bool names_a_year(std::string_view format);

/// A time of day as seconds from midnight UTC, which a zone can make negative.
[[nodiscard]] std::optional<double> parse_clock(std::string_view text);

/// The seconds by which a time's clock is ahead of UTC, if its text says so.
[[nodiscard]] std::optional<int32_t> utc_offset_of(std::string_view text);

/// Whether the text has the parts of a date, in whatever form.
[[nodiscard]] bool looks_like_date(std::string_view text);
/// Whether it is what databases store for "no date", such as 0000-00-00.
[[nodiscard]] bool is_null_date(std::string_view text);
/// The decimals of a time's seconds, as nanoseconds.
[[nodiscard]] int64_t nanoseconds_of(std::string_view text);

}  // namespace headrace
