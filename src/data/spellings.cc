#include "data/spellings.h"

#include <array>

#include "base/text.h"
#include "base/unicode.h"

namespace headrace {
namespace {

/// Counts the needless leading zeros of a numeral such as 00501 or 038.9. Returns 0 for any other text.
size_t needless_zeros(std::string_view text) {
  size_t zeros = 0;
  while (zeros + 1 < text.size() && text[zeros] == '0' && is_digit(text[zeros + 1])) ++zeros;
  const bool is_numeral = zeros > 0 && text.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_numeral ? zeros : 0;
}

/// Hashes `plain`, and marks `variant` in the lowest bits of the hash. Variant 0 is the plain spelling itself.
uint32_t with_variant(std::string_view plain, uint64_t variant) {
  const uint32_t bits = variant == 0 ? 0 : 1 + (variant - 1) % kSpellingBits;
  return std::max(category_hash(plain) ^ bits, 1U);
}

uint32_t hash_of_any_text(std::string_view text) {
  const std::string plain = plain_spelling(text);
  const std::string spelling = composed(text);
  return with_variant(plain, spelling == plain ? 0 : hash64(spelling) | 1);
}

/// Caches `hash_of_any_text` for each thread, since normalising is slow and categories repeat.
uint32_t cached_hash(std::string_view text) {
  constexpr size_t kCacheSize = 2048;
  thread_local std::vector<std::pair<uint64_t, uint32_t>> known(kCacheSize);
  const uint64_t key = hash64(text) | 1;
  auto& [known_key, hash] = known[(key >> 1) % kCacheSize];
  if (known_key != key) {
    known_key = key;
    hash = hash_of_any_text(text);
  }
  return hash;
}

}  // namespace

std::string plain_spelling(std::string_view text) {
  const std::string folded = case_folded(text);
  const std::string_view trimmed = trim(folded);
  return std::string(trimmed.substr(needless_zeros(trimmed)));
}

uint32_t detail::uncommon_spelled_hash(std::string_view text) {
  std::array<char, 64> folded;
  if (text.empty()) return kMissingCategory;
  if (text.size() > folded.size()) return cached_hash(text);
  if (const size_t zeros = needless_zeros(text); zeros > 0) return with_variant(text.substr(zeros), zeros);
  uint64_t capitals = 0;
  unsigned char all_bits = 0;
  bool has_small_letter = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_upper = is_capital(text[i]);
    folded[i] = static_cast<char>(text[i] | (is_upper ? 0x20 : 0));
    capitals |= static_cast<uint64_t>(is_upper) << i;
    has_small_letter |= is_letter(text[i]) && !is_upper;
    all_bits |= text[i];
  }
  if (all_bits >= 0x80) return cached_hash(text);
  // Text that is all capitals has a variant of its own, so that it never collides with the capitalised word.
  uint64_t variant = 0;
  if (capitals != 0) variant = has_small_letter ? 1 + capitals % (kSpellingBits - 1) : kSpellingBits;
  return with_variant({folded.data(), text.size()}, variant);
}

}  // namespace headrace
