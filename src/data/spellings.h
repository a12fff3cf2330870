// The hash of a category that may be spelled in several ways, such as Basic and BASIC, or 02134 and 2134.
//
// The spellings of one value have hashes that differ only in their lowest bits. So blocks do not depend on a fit: a
// model ignores those bits, unless its training rows show that the spelling matters. Models store these hashes, so they
// must never change.
#pragma once

#include <string>

#include "data/cells.h"

namespace headrace {

inline constexpr uint32_t kSpellingBits = 0xf;

/// Returns the form that all spellings of a value share, without letter case, Unicode variants or leading zeros.
[[nodiscard]] std::string plain_spelling(std::string_view text);

namespace detail {

uint32_t uncommon_spelled_hash(std::string_view text);

}  // namespace detail

/// Hashes a category. For a plain spelling, the result equals `category_hash`. Texts that are canonically equivalent in
/// Unicode get the same hash.
[[gnu::always_inline]] inline uint32_t spelled_hash(std::string_view text) {
  if (text.size() - 1 < 16) {
    constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
    const auto [first, second] = detail::short_text_words(text);
    // Capitals have bit 6 and lack bit 5. So do a few punctuation marks, which the slow path handles.
    const uint64_t capitals = ((first & ~(first << 1)) | (second & ~(second << 1))) & 0x40 * kEachByte;
    const uint64_t high_bits = (first | second) & 0xc0 * kEachByte;
    const bool is_lower_ascii = capitals == 0 && high_bits != 0 && (high_bits & 0x80 * kEachByte) == 0;
    if (is_lower_ascii) return detail::fold_words({first, second}, text.size());
    if (high_bits == 0 && text[0] != '0') return detail::uncommon_category_hash(text);
  }
  return detail::uncommon_spelled_hash(text);
}

}  // namespace headrace
