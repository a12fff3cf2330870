#include "data/cells.h"

#include <optional>

#include "base/text.h"

namespace headrace::detail {
namespace {

bool all_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

/// Parses a numeral only if no other spelling would give the same float32. Such a numeral has no sign but minus, no
/// needless zero, and few enough digits.
std::optional<double> faithful_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  if (text.size() > 12 || !all_digits(text.substr(0, point))) return std::nullopt;
  const bool has_leading_zero = text[0] == '0' && point > 1;
  if (has_leading_zero) return std::nullopt;
  if (point < text.size() && (!all_digits(fraction) || fraction.ends_with('0'))) return std::nullopt;
  double digits = 0;
  for (const char c : text) digits = c == '.' ? digits : digits * 10 + (c - '0');
  if (digits >= (fraction.empty() ? 0x1p24 : 1e6)) return std::nullopt;
  double unit = 1;
  for (size_t i = 0; i < fraction.size(); ++i) unit *= 10;
  return canonical_number((negative ? -digits : digits) / unit);
}

}  // namespace

uint32_t uncommon_category_hash(std::string_view text) {
  if (text.empty()) return kMissingCategory;
  if (text.size() > 2 && text.ends_with(".0")) {
    const std::string_view whole = text.substr(0, text.size() - 2);
    if (all_digits(whole.substr(whole.starts_with('-') ? 1 : 0))) text = whole;
  }
  if (text.size() > 16) return std::max(static_cast<uint32_t>(hash64(text)), 1U);
  if (const std::optional<double> number = faithful_number(text)) return number_hash(*number);
  return fold_words(short_text_words(text), text.size());
}

}  // namespace headrace::detail
