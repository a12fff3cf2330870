#include "values/parse_time.h"

#include <array>
#include <chrono>
#include <clocale>
#include <cstring>
#include <ctime>
#include <vector>

#include "base/format.h"
#include "data/time_rules.h"
#include "values/parse_values.h"
#include "values/scanning.h"

namespace headrace {
namespace {

struct DatePart {
  int value = 0;
  size_t digits = 0;  ///< 0 for the name of a month.
};

/// Takes a word that is one of `names`, or its first three letters or more. Returns the name's 1-based index, or 0 if
/// there is no match.
int take_name(std::string_view& text, std::initializer_list<std::string_view> names) {
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_letter) - text.begin());
  if (length < 3 || length > 9) return 0;
  const std::string word = lower(text.substr(0, length));
  const auto* const found = std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(word); });
  if (found == names.end()) return 0;
  text.remove_prefix(length);
  return static_cast<int>(found - names.begin()) + 1;
}

std::optional<DatePart> take_integer(std::string_view& text, size_t max_digits) {
  const std::string_view digits = take_digits(text);
  double value = 0;
  if (digits.size() > max_digits || !parse_small_integer(digits, value)) return std::nullopt;
  return DatePart{static_cast<int>(value), digits.size()};
}

/// Takes an offset such as +01:00, -0530 or +09, and returns its seconds.
std::optional<int32_t> take_offset(std::string_view& text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  const std::optional<DatePart> zone = take_prefix(text, {"+", "-"}) ? take_integer(text, 4) : std::nullopt;
  const std::optional<DatePart> zone_minutes = take_prefix(text, {":"}) ? take_integer(text, 2) : DatePart{};
  if (!zone || !zone_minutes) return std::nullopt;
  const int minutes =
      zone->digits == 4 ? zone->value / 100 * 60 + zone->value % 100 : zone->value * 60 + zone_minutes->value;
  return sign * minutes * 60;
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
      // A month's name needs no separator, as in 05Jan2020.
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
  const bool has_date_separators = marks[0] == marks[1] && marks[0] != ' ' && marks[0] != ',';
  if (!named && !has_date_separators) return std::nullopt;
  auto [day, month, year] = parts;
  if (day.digits == 4) {
    std::swap(day, year);
  } else if (day.digits == 0 || (!named && order == kMonthFirst)) {
    std::swap(day, month);
  }
  if (day.digits == 0 || day.digits > 2 || month.digits > 2 || (year.digits != 2 && year.digits != 4))
    return std::nullopt;
  if (year.digits == 2) {
    const bool may_start_with_year = marks[0] == '-';                              // As 21-03-15 may.
    const bool may_be_version = marks[0] == '.' && day.digits + month.digits < 4;  // As 1.2.10 may.
    if (!named && (may_start_with_year || may_be_version)) return std::nullopt;
    year.value += year.value < 69 ? 2000 : 1900;
  }
  const std::chrono::year_month_day date{std::chrono::year(year.value), std::chrono::month(month.value),
                                         std::chrono::day(day.value)};
  return date.ok() ? std::optional(std::chrono::sys_days(date)) : std::nullopt;
}

bool starts_with_digits(std::string_view text, size_t count) {
  return text.size() >= count && std::ranges::all_of(text.substr(0, count), is_digit);
}

/// Adds separators to a compact time such as 20260131, 20260131T083000Z or 20260131083000. Returns "" for any other
/// text.
std::string with_marks(std::string_view text) {
  if (!starts_with_digits(text, 8) || !(text.starts_with("19") || text.starts_with("20"))) return "";
  std::string date = formatted("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 2));
  text.remove_prefix(8);
  if (text.empty()) return date;
  const bool is_set_off = take_prefix(text, {"T", " ", "_"});
  if (!starts_with_digits(text, 6)) return is_set_off ? formatted("{}T{}", date, text) : "";
  return formatted("{}T{}:{}:{}", date, text.substr(0, 2), text.substr(2, 2), text.substr(4));
}

/// Returns the first day of a month such as 2026-01, 01/2026 or Jan-2026, or "" for any other text.
std::string first_of_month(std::string_view text) {
  const auto is_year_at = [&](size_t at) {
    return starts_with_digits(text.substr(at), 4) && (text.substr(at, 2) == "19" || text.substr(at, 2) == "20");
  };
  if (text.size() == 7 && text[4] == '-' && is_year_at(0)) return std::string(text) + "-01";
  const size_t mark = text.size() - 5;
  const std::string_view month = text.substr(0, mark);
  const bool is_named = std::ranges::all_of(month, is_letter) && (text[mark] == '-' || text[mark] == ' ');
  const bool is_numbered = month.size() == 2 && text[mark] == '/';
  return (is_named || is_numbered) && is_year_at(mark + 1) ? formatted("{}-{}-01", text.substr(mark + 1), month) : "";
}

/// Moves the year before the time in text such as "Sat Jan 31 08:30:00 +0000 2026". Returns "" for any other text.
std::string with_year_first(std::string_view text) {
  const size_t year = text.rfind(' ') + 1;
  const size_t colon = text.find(':');
  if (!is_letter(text[0]) || colon > year || text.size() - year != 4 || !starts_with_digits(text.substr(year), 4))
    return "";
  const size_t clock = text.rfind(' ', colon);
  if (clock == std::string_view::npos) return "";
  std::string date(text.substr(0, clock));
  if (const size_t padding = date.find("  "); padding != std::string::npos) date.erase(padding, 1);
  return formatted("{} {}{}", date, text.substr(year), text.substr(clock, year - 1 - clock));
}

std::optional<double> parse_date_and_clock(std::string_view text, DateOrders order) {
  const std::optional<std::chrono::sys_days> day = take_date(text, order);
  if (!day) return std::nullopt;
  const double midnight = static_cast<double>(day->time_since_epoch().count()) * kSecondsInADay;
  if (text.empty()) return midnight;
  const std::optional<double> clock = take_prefix(text, {"T", ", ", " ", ":"}) ? parse_clock(trim(text)) : std::nullopt;
  return clock ? std::optional(midnight + *clock) : std::nullopt;
}

std::optional<double> parse_by_format(const std::string& text, const std::string& format) {
  static const locale_t kEnglish = ::newlocale(LC_ALL_MASK, "C", nullptr);
  std::tm parts{.tm_mday = 1};
  const size_t decimals = std::min(format.find("%f"), format.size());
  const char* rest = ::strptime_l(text.c_str(), format.substr(0, decimals).c_str(), &parts, kEnglish);
  double fraction = 0;
  if (rest != nullptr && decimals < format.size()) {
    const std::string digits(rest, std::strspn(rest, "0123456789"));
    fraction = parse_plain("0." + digits, '.').value_or(0);
    rest = ::strptime_l(rest + digits.size(), format.substr(decimals + 2).c_str(), &parts, kEnglish);
  }
  const std::chrono::year_month_day date{std::chrono::year(parts.tm_year + 1900), std::chrono::month(parts.tm_mon + 1),
                                         std::chrono::day(parts.tm_mday)};
  if (rest == nullptr || *rest != '\0' || !date.ok() || parts.tm_year + 1900 < 1000) return std::nullopt;
  if (std::ranges::all_of(text, is_digit)) {
    // strptime accepts fields without their leading zeros, so nearly any number would fit. The time must therefore
    // format back to the same text.
    std::array<char, 32> written{};
    const size_t size = ::strftime_l(written.data(), written.size(), format.c_str(), &parts, kEnglish);
    if (text != std::string_view(written.data(), size) || std::abs(parts.tm_year - 100) > 200) return std::nullopt;
  }
  const auto days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  const int64_t seconds = parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec - parts.tm_gmtoff;
  return days * kSecondsInADay + static_cast<double>(seconds) + fraction;
}

bool is_year(const DatePart& part) {
  return part.digits == 2 || (part.digits == 4 && part.value >= 1900 && part.value <= 2100);
}

bool is_at_most(const DatePart& part, int highest) {
  return part.digits <= 2 && part.value >= 1 && part.value <= highest;
}

bool fit_a_date(const DatePart& day, const DatePart& month, const DatePart& year) {
  // Text such as 1.2.10 is a version number, not a date.
  const bool is_written_in_full = year.digits == 4 || (day.digits == 2 && month.digits == 2);
  return is_at_most(day, 31) && is_at_most(month, 12) && is_year(year) && is_written_in_full;
}

}  // namespace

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
  const std::optional<int32_t> offset = take_offset(text);
  return offset && text.empty() ? std::optional(seconds - *offset) : std::nullopt;
}

std::optional<int32_t> utc_offset_of(std::string_view text) {
  constexpr size_t kCompactDate = 8;  // As in 20260131T083000+0100.
  text.remove_prefix(std::min(starts_with_digits(text, kCompactDate) ? kCompactDate : text.find(':'), text.size()));
  if (const size_t sign = text.find_first_of("+-"); sign != std::string_view::npos) {
    text.remove_prefix(sign);
    const std::optional<int32_t> offset = take_offset(text);
    const bool is_offset = text.empty() || text[0] == ' ' || text[0] == ']';  // Otherwise a date follows the time.
    return is_offset ? offset : std::nullopt;
  }
  const bool is_utc = text.ends_with('Z') || text.ends_with("UTC") || text.ends_with("GMT");
  return is_utc ? std::optional(0) : std::nullopt;
}

std::optional<double> parse_time(std::string_view text, DateOrders order) {
  if (text.size() < 6 || text.size() > 64) return std::nullopt;
  if (const std::optional<double> time = parse_date_and_clock(text, order)) return time;
  std::string usual = first_of_month(text);
  if (usual.empty()) usual = is_digit(text[0]) ? with_marks(text) : with_year_first(text);
  return usual.empty() ? std::nullopt : parse_date_and_clock(usual, order);
}

std::optional<double> parse_time(std::string_view text, std::span<const std::string> formats) {
  for (const std::string& format : formats) {
    if (const std::optional<double> time = parse_by_format(std::string(text), format)) return time;
  }
  return std::nullopt;
}

bool is_time_in_some_order(std::string_view text) {
  return parse_time(text, kDayFirst) || parse_time(text, kMonthFirst);
}

bool names_a_year(std::string_view format) {
  return std::ranges::any_of(std::array{"%Y", "%y", "%F", "%D", "%c", "%x"},
                             [&](const char* field) { return format.find(field) != std::string_view::npos; });
}

bool looks_like_date(std::string_view text) {
  constexpr size_t kMaxDateBytes = 48;
  constexpr size_t kMaxWords = 4;
  if (text.size() < 8 || text.size() > kMaxDateBytes) return false;
  const bool has_clock = text.find(':') != std::string_view::npos;
  std::vector<DatePart> numbers;
  std::vector<std::string_view> gaps;  // The text before each number.
  size_t words = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view gap = rest.substr(0, std::ranges::find_if(rest, is_digit) - rest.begin());
    for (size_t i = 0; i < gap.size(); ++i) {
      const bool starts_word = is_letter(gap[i]) && (i == 0 || gap[i - 1] == ' ');
      if (starts_word) ++words;
    }
    rest.remove_prefix(gap.size());
    if (rest.empty()) break;
    gaps.push_back(gap);
    numbers.push_back(take_integer(rest, 4).value_or(DatePart{.digits = 5}));
  }
  const bool has_code_prefix = !gaps.empty() && !gaps[0].empty() && !gaps[0].ends_with(' ') && gaps[0] != "[";
  if (numbers.size() < 2 || words > kMaxWords || has_code_prefix || gaps[1] == ":") return false;
  const bool has_month_name = std::ranges::count_if(gaps[1], is_letter) >= 3;
  if (has_month_name && is_at_most(numbers[0], 31) && numbers[1].digits == 4 && is_year(numbers[1]))
    return numbers.size() == 2 || has_clock;
  const bool is_date_and_clock = has_clock || (numbers.size() == 6 && numbers[0].digits == 4);
  if (numbers.size() < 3 || (numbers.size() > 3 && !is_date_and_clock)) return false;
  return fit_a_date(numbers[0], numbers[1], numbers[2]) || fit_a_date(numbers[1], numbers[0], numbers[2]) ||
         fit_a_date(numbers[2], numbers[1], numbers[0]);
}

bool is_null_date(std::string_view text) {
  return text == "0" || text == "00000000" || text == "99999999" || text.starts_with("0000-00-00");
}

int64_t nanoseconds_of(std::string_view text) {
  const size_t colon = text.find(':');
  const size_t mark = text.find_first_of(".,", colon == std::string_view::npos ? text.size() : colon);
  if (mark == std::string_view::npos) return 0;
  text.remove_prefix(mark + 1);
  std::string digits(take_digits(text));
  digits.resize(9, '0');
  return std::stoll(digits);
}

}  // namespace headrace
