// The values that blocks hold: canonical numbers and category hashes. Models store these hashes, so the hash functions
// must never change.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

#include "base/anywhere.h"
#include "base/hash.h"

namespace headrace {

inline constexpr double kMissingNumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr uint32_t kMissingCategory = 0;

/// Numbers of smaller magnitude are rounded to float32. Larger ones, such as timestamps, keep every bit.
inline constexpr double kFloatPrecisionLimit = 4096;
inline constexpr double kMaxNumber = std::numeric_limits<float>::max();

/// Returns the value that a block stores for `x`, which depends on no other row. Infinities become missing.
inline double canonical_number(double x) {
  if (!std::isfinite(x)) return kMissingNumber;
  if (std::abs(x) < kFloatPrecisionLimit) return static_cast<float>(x) + 0.0F;  // Adding zero turns -0 into 0.
  return std::clamp(x, -kMaxNumber, kMaxNumber);
}

/// Like `canonical_number`, but without rounding or clamping.
inline double exact_number(double x) { return std::isfinite(x) ? x + 0.0 : kMissingNumber; }

/// Only a NaN has these bits, so no number hashes to kMissingCategory.
inline constexpr uint32_t kNumberSalt = 0x7fc0beefU;

/// Hashes a canonical number as a float32.
HEADRACE_ANYWHERE inline uint32_t number_hash(double x) {
  return std::isnan(x) ? kMissingCategory : mix32(std::bit_cast<uint32_t>(static_cast<float>(x)) ^ kNumberSalt);
}

/// From this magnitude on, float32 cannot tell neighbouring whole numbers apart.
inline constexpr double kFirstLongCode = 0x1p24;

/// Hashes a number that stands for a category. Unlike `number_hash`, it keeps every digit of a long one.
HEADRACE_ANYWHERE inline uint32_t code_hash(double x) {
  if (!(std::abs(x) >= kFirstLongCode)) return number_hash(x);
  return static_cast<uint32_t>(mix64(std::bit_cast<uint64_t>(x))) | 1U;
}

namespace detail {

template <class Word>
uint64_t load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

/// Packs a text of 1 to 16 bytes into two words, which may overlap but together cover every byte.
inline std::pair<uint64_t, uint64_t> short_text_words(std::string_view text) {
  const char* first = &text.front();
  const size_t size = text.size();
  if (size > 8) return {load<uint64_t>(first), load<uint64_t>(first + size - 8)};
  if (size >= 4) return {load<uint32_t>(first), load<uint32_t>(first + size - 4)};
  return {load<uint8_t>(first) << 8 | load<uint8_t>(first + size / 2), load<uint8_t>(first + size - 1)};
}

inline uint32_t fold_words(std::pair<uint64_t, uint64_t> words, size_t size) {
  const __uint128_t product =
      static_cast<__uint128_t>(words.first ^ 0xa0761d6478bd642fULL) * (words.second ^ 0xe7037ed1a0b428dbULL);
  const uint64_t folded = (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) + size;
  return std::max(static_cast<uint32_t>((folded * 0x9e3779b97f4a7c15ULL) >> 32), 1U);
}

uint32_t uncommon_category_hash(std::string_view text);

}  // namespace detail

/// Hashes a category, never to kMissingCategory unless `text` is empty. "7" and "7.0" hash as the number 7 does.
inline uint32_t category_hash(std::string_view text) {
  if (text.size() - 1 < 16) {
    const auto words = detail::short_text_words(text);
    const bool has_letter = ((words.first | words.second) & 0xc0c0c0c0c0c0c0c0ULL) != 0;
    if (has_letter) return detail::fold_words(words, text.size());
  }
  return detail::uncommon_category_hash(text);
}

/// One of the named values in a sparse cell.
struct SparseValue {
  uint32_t hash;
  float value;

  void fields(auto& archive) { archive(hash, value); }
};

}  // namespace headrace
