// Functions that format, parse and compare text: sizes, counts, quoted values, patterns and spelling suggestions.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "headrace/api.h"

namespace headrace {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

/// Formats a size, such as "512 MiB" or "1.5 GiB".
[[nodiscard]] std::string format_bytes(uint64_t bytes);
/// Formats a count with thousands separators, such as "10,000,000".
[[nodiscard]] std::string format_count(uint64_t count);
/// Formats a count with its noun, such as "1 file" or "2,000 files".
[[nodiscard]] std::string plural(uint64_t count, std::string_view noun);
/// Formats a duration, such as "0.42 s", "3 min 20 s", "2 h 5 min" or "3 days".
[[nodiscard]] std::string format_duration(double seconds);
/// Formats seconds since 1970 in UTC, such as "2026-01-31" or "2026-01-31 08:30:00".
[[nodiscard]] std::string format_time(double seconds);
/// Returns the shortest text that reads back as `value`. Whole numbers below 1e18 have no point or exponent.
[[nodiscard]] std::string format_number(double value);

/// Reads "512MiB", "2G", "1.5 GB" or a plain count of bytes. KB, MB, GB and TB are powers of ten.
[[nodiscard]] std::optional<uint64_t> parse_bytes(std::string_view text);
/// Reads "500us", "2ms", "90s", "30m", "12h", "7d", "2w" or plain seconds.
[[nodiscard]] std::optional<double> parse_duration(std::string_view text);

/// Returns the length in bytes of the first character of `text`, or 0 if `text` does not start with valid UTF-8.
[[nodiscard]] size_t utf8_length(std::string_view text);
/// Returns `text` with control characters and invalid UTF-8 written as escapes, so that it is safe on a terminal.
[[nodiscard]] HEADRACE_API std::string printable(std::string_view text);
/// Returns `text` if it fits in `max_bytes`, and otherwise the whole characters that fit, followed by an ellipsis.
[[nodiscard]] std::string shortened(std::string_view text, size_t max_bytes);
/// Returns `text` made printable, cut after about 64 bytes, and in double quotes.
[[nodiscard]] std::string quote(std::string_view text);
/// Returns `text` made printable, and in single quotes if a shell would not take it as one plain word.
[[nodiscard]] std::string shell_word(std::string_view text);
/// Quotes the first `max_items` items and counts the rest, as in `"a", "b" and 7 more`.
[[nodiscard]] std::string quote_list(std::span<const std::string> items, size_t max_items = 8);

/// Counts the edits that turn `a` into `b`. An edit inserts, deletes or replaces a byte, or swaps two neighbours.
[[nodiscard]] size_t edit_distance(std::string_view a, std::string_view b);
/// Returns the candidate that `word` is most likely a misspelling of, or "" if none is close.
[[nodiscard]] std::string nearest(std::string_view word, std::span<const std::string> candidates);

/// Converts ASCII capitals to lower case, and leaves all other bytes alone.
[[nodiscard]] std::string lower(std::string_view text);
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
[[nodiscard]] std::string join(std::span<const std::string> items, std::string_view separator);
/// Returns whether all of `text` matches `pattern`, where `*` stands for any run of bytes and `?` for one byte. No
/// other character is special, and letter case matters.
[[nodiscard]] bool matches(std::string_view pattern, std::string_view text);

constexpr bool is_pattern(std::string_view text) { return text.find_first_of("*?") != std::string_view::npos; }

/// Returns `text` without the spaces and tabs around it.
[[gnu::always_inline]] constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

/// Returns `text` without the spaces, tabs and line ends at its start.
constexpr std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// Parses all of `text` as a number, as std::from_chars does. Returns nothing if that fails or leaves text over.
template <class Number>
[[nodiscard]] std::optional<Number> parse_as(std::string_view text) {
  Number value{};
  const char* const end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace headrace
