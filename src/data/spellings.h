// The hash of a category that may be spelled in several ways, such as Basic and BASIC, or 02134 and 2134.
//
// The spellings of one value have hashes that differ only in their lowest bits. So blocks depend on no fit, and a model
// can either ignore those bits or, where its training rows show that the spelling matters, heed them. Models store
// these hashes, so they can never change.
#pragma once

#include <string>

#include "data/cells.h"

namespace headrace {

inline constexpr uint32_t kSpellingBits = 0xf;

/// What all spellings of a value share: it has no letter case, Unicode variants or leading zeros.
[[nodiscard]] std::string plain_spelling(std::string_view text);

namespace detail {

uint32_t uncommon_spelled_hash(std::string_view text);

}  // namespace detail

/// For a plain spelling, this is `category_hash`. Texts that Unicode calls canonically equivalent have one hash.
[[gnu::always_inline]] inline uint32_t spelled_hash(std::string_view text) {
  if (text.size() - 1 < 16) {
    constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
    const auto [first, second] = detail::short_text_words(text);
    // Capitals have bit 6 and lack bit 5. So do a few marks, which the slow path sorts out.
    const uint64_t capitals = ((first & ~(first << 1)) | (second & ~(second << 1))) & 0x40 * kEachByte;
    const uint64_t high_bits = (first | second) & 0xc0 * kEachByte;
    const bool is_lower_ascii = capitals == 0 && high_bits != 0 && (high_bits & 0x80 * kEachByte) == 0;
    if (is_lower_ascii) return detail::fold_words({first, second}, text.size());
    if (high_bits == 0 && text[0] != '0') return detail::uncommon_category_hash(text);
  }
  return detail::uncommon_spelled_hash(text);
}

}  // namespace headrace
