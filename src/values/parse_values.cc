#include "values/parse_values.h"

#include <memory>

#include "base/text.h"
#include "values/parse_time.h"
#include "values/scanning.h"

namespace headrace {
namespace {

/// Parses digits in groups of three (or two, as in India), followed by any decimals.
std::optional<double> parse_grouped(std::string_view text, char decimal) {
  std::string plain(take_digits(text));
  if (plain.empty() || plain.size() > 3 || plain[0] == '0') return std::nullopt;
  size_t last_group = 0;
  while (take_prefix(text, {decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00a0", "\u202f"})) {
    const std::string_view group = take_digits(text);
    last_group = group.size();
    const bool is_indian_group = last_group == 2 && text.starts_with(',') && decimal == '.';
    if (last_group != 3 && !is_indian_group) return std::nullopt;
    plain += group;
  }
  if (last_group != 3 || (!text.empty() && text[0] != decimal)) return std::nullopt;
  return parse_plain(plain.append(text), decimal);
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal, bool grouped) {
  if (const std::optional<double> value = parse_plain(text, decimal)) return value;
  if (text.size() > 48 || text.empty() || is_letter(text[0])) return std::nullopt;
  const std::initializer_list<std::string_view> currencies{"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"};
  const auto take_minus = [&] { return take_prefix(text, {"-", "\u2212"}); };
  if (text.find(':') != std::string_view::npos) return parse_clock(text);
  if (text.ends_with(')') && take_prefix(text, currencies)) text = trim(text);
  bool negative = false;
  if (text.ends_with(')')) {
    negative = take_prefix(text, {"("}) && take_suffix(text, {")"});
  } else {
    negative = take_minus() || take_suffix(text, {"-"});
  }
  const bool percent = take_suffix(text, {"%"});
  if (!percent && !take_prefix(text, currencies)) take_suffix(text, currencies);
  take_prefix(text, {" ", "\u00a0", "+"});
  take_suffix(text, {" ", "\u00a0", "\u202f"});
  negative = negative || take_minus();
  if (text.empty() || !(is_digit(text[0]) || text[0] == decimal)) return std::nullopt;
  std::optional<double> value = parse_plain(text, decimal);
  if (!value && grouped) value = parse_grouped(text, decimal);
  if (!value) return std::nullopt;
  return (negative ? -*value : *value) / (percent ? 100 : 1);
}

bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && is_digit(text[1]) && text.find(':') == std::string_view::npos;
}

bool is_word(std::string_view text) { return std::ranges::none_of(text, is_digit) || text == "#DIV/0!"; }

std::optional<bool> parse_boolean(std::string_view text, bool lenient) {
  if (text.size() > 5) return std::nullopt;
  const std::string word = lower(text);
  if (word == "true" || word == "yes" || (lenient && (word == "t" || word == "y" || word == "1"))) return true;
  if (word == "false" || word == "no" || (lenient && (word == "f" || word == "n" || word == "0"))) return false;
  return std::nullopt;
}

}  // namespace headrace
