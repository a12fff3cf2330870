#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <map>
#include <numeric>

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

/// C0 and C1 controls, and the marks that reverse the direction of text.
bool is_control(std::string_view character) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(character[i]); };
  if (character.size() == 1) return byte(0) < 0x20 || byte(0) == 0x7f;
  if (character.size() == 2) return byte(0) == 0xc2 && byte(1) < 0xa0;
  return byte(0) == 0xe2 && ((byte(1) == 0x80 && byte(2) >= 0xaa && byte(2) <= 0xae) ||
                             (byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9));
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return formatted("{:.{}f} {}", value, value < 100 && value != std::floor(value) ? 1 : 0, kUnits.at(unit));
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
  return {text.data(),
          std::strftime(text.data(), text.size(), whole % 86400 == 0 ? "%F" : "%F %T", ::gmtime_r(&whole, &parts))};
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

size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xe0 && byte(1) < 0xa0) || (lead == 0xf0 && byte(1) < 0x90);
  const bool out_of_range = (lead == 0xed && byte(1) > 0x9f) || (lead == 0xf4 && byte(1) > 0x8f);
  return overlong || out_of_range ? 0 : length;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || is_control(character)) {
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
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80) --size;  // A character's later byte.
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

std::string quote_list(std::span<const std::string> items, size_t most) {
  std::string list;
  for (size_t i = 0; i < std::min(items.size(), most); ++i) list += (i == 0 ? "" : ", ") + quote(items[i]);
  if (items.size() > most) list += formatted(" and {} more", format_count(items.size() - most));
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
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
  }
  return current.back();
}

std::string nearest(std::string_view word, std::span<const std::string> candidates) {
  constexpr size_t kLongest = 100;
  const std::string wanted = lower(word.substr(0, kLongest));
  std::string best;
  size_t least = std::max<size_t>(2, wanted.size() / 3 + 1);
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(wanted, lower(candidate.substr(0, kLongest)));
    if (distance < least) {
      least = distance;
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
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t t = 0; t < text.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

}  // namespace headrace
