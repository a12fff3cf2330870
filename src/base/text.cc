#include "base/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <map>
#include <numeric>

#include "base/unicode.h"

namespace headrace {
namespace {

std::optional<double> parse_with_unit(std::string_view text, const std::map<std::string, double>& units) {
  text = trim(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || !std::isfinite(value) || value < 0) return std::nullopt;
  const auto unit = units.find(lower(trim(text.substr(end - text.data()))));
  if (unit == units.end()) return std::nullopt;
  return value * unit->second;
}

/// Returns whether a character is a C0 or C1 control, or one of the marks that change the direction of text.
bool is_control(int32_t code_point) {
  const auto is_between = [&](int first, int last) { return code_point >= first && code_point <= last; };
  const bool changes_direction = is_between(0x202a, 0x202e) || is_between(0x2066, 0x2069);
  return code_point < 0x20 || is_between(0x7f, 0x9f) || changes_direction;
}

constexpr bool is_continuation_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

/// Rewrites each byte as a colon and two letters. `fnmatch` then sees no bracket, backslash or NUL, and no multibyte
/// character whose meaning would depend on the locale. With `has_wildcards`, `*` and `?` keep their meaning.
std::string encoded_for_fnmatch(std::string_view text, bool has_wildcards) {
  std::string encoded;
  encoded.reserve(3 * text.size());
  for (const unsigned char byte : text) {
    if (has_wildcards && byte == '*') {
      encoded += '*';
    } else if (has_wildcards && byte == '?') {
      encoded += ":??";
    } else {
      encoded += {':', static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
    }
  }
  return encoded;
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  const bool shows_fraction = value < 100 && value != std::floor(value);
  return formatted("{:.{}f} {}", value, shows_fraction ? 1 : 0, kUnits.at(unit));
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string plural(uint64_t count, std::string_view noun) {
  const char* ending = noun.ends_with('s') ? "es" : "s";
  return formatted("{} {}{}", format_count(count), noun, count == 1 ? "" : ending);
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<uint64_t>(std::max(seconds, 0.0));
  if (seconds < 60) return formatted("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  if (seconds < 3600) return formatted("{} min {} s", whole / 60, whole % 60);
  if (seconds < 2 * 86400) return formatted("{} h {} min", whole / 3600, whole / 60 % 60);
  return plural(whole / 86400, "day");
}

std::string format_time(double seconds) {
  const auto whole = static_cast<std::time_t>(std::floor(seconds));
  std::tm parts{};
  std::array<char, 64> text{};
  const bool is_midnight = whole % 86400 == 0;
  const size_t size = std::strftime(text.data(), text.size(), is_midnight ? "%F" : "%F %T", ::gmtime_r(&whole, &parts));
  return {text.data(), size};
}

std::string format_number(double value) {
  if (std::abs(value) < 1e18 && value == std::floor(value)) return std::to_string(static_cast<int64_t>(value));
  return formatted("{}", value);
}

std::optional<uint64_t> parse_bytes(std::string_view text) {
  static const std::map<std::string, double> kUnits{
      {"", 1},     {"b", 1},      {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},   {"m", 0x1p20},   {"mib", 0x1p20},
      {"mb", 1e6}, {"g", 0x1p30}, {"gib", 0x1p30}, {"gb", 1e9},     {"t", 0x1p40}, {"tib", 0x1p40}, {"tb", 1e12}};
  const std::optional<double> bytes = parse_with_unit(text, kUnits);
  if (!bytes || *bytes > 0x1p62) return std::nullopt;
  return static_cast<uint64_t>(*bytes);
}

std::optional<double> parse_duration(std::string_view text) {
  static const std::map<std::string, double> kUnits{{"", 1},         {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                                    {"m", 60},       {"min", 60},  {"h", 3600},  {"d", 86400},
                                                    {"days", 86400}, {"w", 604800}};
  return parse_with_unit(text, kUnits);
}

size_t utf8_length(std::string_view text) { return first_character(text).length; }

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const auto [code_point, length] = first_character(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || is_control(code_point)) {
      for (const char byte : character) safe += formatted("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      safe += character;
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

std::string shortened(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t size = max_bytes;
  while (size > 0 && is_continuation_byte(text[size])) --size;
  return std::string(text.substr(0, size)) + "…";
}

std::string quote(std::string_view text) {
  size_t shown = 0;
  while (shown < std::min<size_t>(text.size(), 64)) shown += std::max<size_t>(utf8_length(text.substr(shown)), 1);
  return formatted("\"{}{}\"", printable(text.substr(0, shown)), shown < text.size() ? "..." : "");
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || static_cast<unsigned char>(c) >= 0x80 ||
           std::string_view("_-+=.,:/@%").find(c) != std::string_view::npos;
  };
  std::string shown = printable(text);
  if (!shown.empty() && std::ranges::all_of(shown, is_plain)) return shown;
  return "'" + join(split(shown, '\''), R"('\'')") + "'";
}

std::string quote_list(std::span<const std::string> items, size_t max_items) {
  std::string list;
  for (size_t i = 0; i < std::min(items.size(), max_items); ++i) list += (i == 0 ? "" : ", ") + quote(items[i]);
  if (items.size() > max_items) list += formatted(" and {} more", format_count(items.size() - max_items));
  return list;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::iota(current.begin(), current.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(current);
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool is_swap = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (is_swap) current[j] = std::min(current[j], older[j - 2] + 1);
    }
  }
  return current.back();
}

std::string nearest(std::string_view word, std::span<const std::string> candidates) {
  constexpr size_t kMaxComparedBytes = 100;
  const std::string wanted = lower(word.substr(0, kMaxComparedBytes));
  std::string best;
  size_t best_distance = std::max<size_t>(2, wanted.size() / 3 + 1);
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(wanted, lower(candidate.substr(0, kMaxComparedBytes)));
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (is_capital(c)) c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string join(std::span<const std::string> items, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i == 0 ? "" : separator).append(items[i]);
  return text;
}

bool matches(std::string_view pattern, std::string_view text) {
  if (!is_pattern(pattern)) return pattern == text;
  return ::fnmatch(encoded_for_fnmatch(pattern, true).c_str(), encoded_for_fnmatch(text, false).c_str(), 0) == 0;
}

}  // namespace headrace
