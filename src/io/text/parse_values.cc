#include "io/text/parse_values.h"

#include <fast_float/fast_float.h>

#include <array>
#include <chrono>
#include <memory>

#include "base/text.h"

namespace headrace {
namespace {

bool take_prefix(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return true;
  }
  return false;
}

bool take_suffix(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.ends_with(choice)) continue;
    text.remove_suffix(choice.size());
    return true;
  }
  return false;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain(std::string_view text, char decimal) {
  const fast_float::parse_options options(
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus, decimal);
  double value = 0;
  const char* end = std::to_address(text.end());
  const auto result = fast_float::from_chars_advanced(std::to_address(text.begin()), end, value, options);
  return result.ptr == end && result.ec != std::errc::invalid_argument ? std::optional(value) : std::nullopt;
}

/// Digits in groups of three (or two, as in India), and then any decimals.
std::optional<double> parse_grouped(std::string_view text, char decimal) {
  std::string plain(take_digits(text));
  if (plain.empty() || plain.size() > 3 || plain[0] == '0') return std::nullopt;
  size_t last_group = 0;
  while (take_prefix(text, {decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00a0", "\u202f"})) {
    const std::string_view group = take_digits(text);
    last_group = group.size();
    if (last_group != 3 && (last_group != 2 || !text.starts_with(',') || decimal != '.')) return std::nullopt;
    plain += group;
  }
  if (last_group != 3 || (!text.empty() && text[0] != decimal)) return std::nullopt;
  return parse_plain(plain.append(text), decimal);
}

struct DatePart {
  int value = 0;
  size_t digits = 0;  ///< 0 for the name of a month.
};

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// Takes a word that is one of `names`, or its first three letters or more. Returns its place, from 1.
int take_name(std::string_view& text, std::initializer_list<std::string_view> names) {
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_letter) - text.begin());
  if (length < 3 || length > 9) return 0;
  const std::string word = lower(text.substr(0, length));
  const auto* const found = std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(word); });
  if (found == names.end()) return 0;
  text.remove_prefix(length);
  return static_cast<int>(found - names.begin()) + 1;
}

std::optional<DatePart> take_integer(std::string_view& text, size_t most_digits) {
  const std::string_view digits = take_digits(text);
  double value = 0;
  if (digits.size() > most_digits || !parse_small_integer(digits, value)) return std::nullopt;
  return DatePart{static_cast<int>(value), digits.size()};
}

std::optional<std::chrono::sys_days> take_date(std::string_view& text, DateOrders order) {
  if (take_name(text, {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}) != 0) {
    take_prefix(text, {", ", " "});
  }
  std::array<DatePart, 3> parts;
  std::array<char, 2> marks{};
  for (size_t i = 0; i < 3; ++i) {
    if (i > 0) {
      marks.at(i - 1) = text.empty() ? '\0' : text[0];
      // A month's name needs nothing to set it off, as in 05Jan2020.
      const bool by_name = !text.empty() && (is_letter(text[0]) || parts.at(i - 1).digits == 0);
      if (!take_prefix(text, {", ", ". ", "-", "/", ".", " "}) && !by_name) return std::nullopt;
    }
    if (const std::optional<DatePart> part = take_integer(text, 4)) {
      parts.at(i) = *part;
      take_prefix(text, {"st", "nd", "rd", "th"});
      continue;
    }
    parts.at(i).value = take_name(text, {"january", "february", "march", "april", "may", "june", "july", "august",
                                         "september", "october", "november", "december"});
    if (parts.at(i).value == 0 || i == 2) return std::nullopt;
  }
  const bool named = parts[0].digits == 0 || parts[1].digits == 0;
  if (!named && (marks[0] != marks[1] || marks[0] == ' ' || marks[0] == ',')) return std::nullopt;
  auto [day, month, year] = parts;
  if (day.digits == 4) {
    std::swap(day, year);
  } else if (day.digits == 0 || (!named && order == kMonthFirst)) {
    std::swap(day, month);
  }
  if (day.digits == 0 || day.digits > 2 || month.digits > 2 || (year.digits != 2 && year.digits != 4))
    return std::nullopt;
  if (year.digits == 2) {
    // 1.2.10 is a version, and 21-03-15 may as well start with its year.
    if (!named && (marks[0] == '-' || (marks[0] == '.' && day.digits + month.digits < 4))) return std::nullopt;
    year.value += year.value < 69 ? 2000 : 1900;
  }
  const std::chrono::year_month_day date{std::chrono::year(year.value), std::chrono::month(month.value),
                                         std::chrono::day(day.value)};
  return date.ok() ? std::optional(std::chrono::sys_days(date)) : std::nullopt;
}

/// Seconds from midnight UTC, which a zone can make negative.
std::optional<double> parse_clock(std::string_view text) {
  const std::optional<DatePart> hour = take_integer(text, 2);
  const std::optional<DatePart> minute = take_prefix(text, {":"}) ? take_integer(text, 2) : std::nullopt;
  if (!hour || !minute || hour->value > 24 || minute->digits != 2 || minute->value > 59) return std::nullopt;
  double seconds = hour->value * 3600 + minute->value * 60;
  if (take_prefix(text, {":"})) {
    const size_t length = std::min(text.find_first_not_of("0123456789.,"), text.size());
    const std::optional<double> second = parse_plain(text.substr(0, length), text.find(',') < length ? ',' : '.');
    if (!second || *second >= 61) return std::nullopt;
    seconds += *second;
    text.remove_prefix(length);
  }
  take_prefix(text, {" ", "\u202f"});
  const bool afternoon = take_prefix(text, {"PM", "pm"});
  if (afternoon || take_prefix(text, {"AM", "am"})) {
    if (hour->value > 12) return std::nullopt;
    seconds += ((afternoon ? 12 : 0) - (hour->value == 12 ? 12 : 0)) * 3600;
  }
  text = trim(text);
  take_prefix(text, {"Z", "UTC", "GMT"});
  if (text.empty()) return seconds;
  const int sign = text[0] == '-' ? -1 : 1;
  const std::optional<DatePart> zone = take_prefix(text, {"+", "-"}) ? take_integer(text, 4) : std::nullopt;
  const std::optional<DatePart> zone_minutes = take_prefix(text, {":"}) ? take_integer(text, 2) : DatePart{};
  if (!zone || !zone_minutes || !text.empty()) return std::nullopt;
  const int minutes =
      zone->digits == 4 ? zone->value / 100 * 60 + zone->value % 100 : zone->value * 60 + zone_minutes->value;
  return seconds - sign * minutes * 60;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal, bool grouped) {
  if (const std::optional<double> value = parse_plain(text, decimal)) return value;
  if (text.size() > 48 || text.empty() || is_letter(text[0])) return std::nullopt;
  const std::initializer_list<std::string_view> currencies{"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"};
  const auto take_minus = [&] { return take_prefix(text, {"-", "\u2212"}); };
  if (text.find(':') != std::string_view::npos) return parse_clock(text);
  if (text.ends_with(')') && take_prefix(text, currencies)) text = trim(text);
  bool negative = text.ends_with(')') ? take_prefix(text, {"("}) && take_suffix(text, {")"}) : take_minus();
  const bool percent = take_suffix(text, {"%"});
  if (!percent && !take_prefix(text, currencies)) take_suffix(text, currencies);
  take_prefix(text, {" ", "\u00a0", "+"});
  take_suffix(text, {" ", "\u00a0", "\u202f"});
  negative = negative || take_minus();
  if (text.empty() || !(is_digit(text[0]) || text[0] == decimal)) return std::nullopt;
  std::optional<double> value = parse_plain(text, decimal);
  if (!value && grouped) value = parse_grouped(text, decimal);
  return value ? std::optional((negative ? -*value : *value) / (percent ? 100 : 1)) : std::nullopt;
}

bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && is_digit(text[1]) && text.find(':') == std::string_view::npos;
}

std::optional<bool> parse_boolean(std::string_view text, bool lenient) {
  if (text.size() > 5) return std::nullopt;
  const std::string word = lower(text);
  if (word == "true" || word == "yes" || (lenient && (word == "t" || word == "y" || word == "1"))) return true;
  if (word == "false" || word == "no" || (lenient && (word == "f" || word == "n" || word == "0"))) return false;
  return std::nullopt;
}

std::optional<double> parse_time(std::string_view text, DateOrders order) {
  if (text.size() < 6 || text.size() > 64) return std::nullopt;
  const bool is_month = text.size() == 7 && text[4] == '-' && (text.starts_with("19") || text.starts_with("20"));
  if (is_month) return parse_time(std::string(text) + "-01", order);
  const std::optional<std::chrono::sys_days> day = take_date(text, order);
  if (!day) return std::nullopt;
  const double midnight = static_cast<double>(day->time_since_epoch().count()) * 86400;
  if (text.empty()) return midnight;
  const std::optional<double> clock = take_prefix(text, {"T", ", ", " "}) ? parse_clock(trim(text)) : std::nullopt;
  return clock ? std::optional(midnight + *clock) : std::nullopt;
}

}  // namespace headrace
