// Hash functions: xxHash for bytes and text, and small mixers for integers.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include "headrace/api.h"

namespace headrace {

/// A 128-bit content hash. It guards against accidents, not against an adversary.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  [[nodiscard]] HEADRACE_API std::string hex() const;
  auto operator<=>(const Digest&) const = default;
  void fields(auto& archive) { archive(high, low); }
};

[[nodiscard]] uint64_t hash64(std::span<const std::byte> bytes);
[[nodiscard]] uint64_t hash64(std::string_view text);
[[nodiscard]] HEADRACE_API Digest digest_bytes(std::span<const std::byte> bytes);

/// Computes `digest_bytes` of a stream, piece by piece.
class StreamDigest {
 public:
  StreamDigest();
  ~StreamDigest();
  void add(std::span<const std::byte> bytes);
  [[nodiscard]] Digest result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline constexpr uint32_t kMixFirst = 0x7feb352dU;
inline constexpr uint32_t kMixSecond = 0x846ca68bU;

/// A bijection that spreads every input bit (Chris Wellons's lowbias32).
constexpr uint32_t mix32(uint32_t x) {
  x = (x ^ (x >> 16)) * kMixFirst;
  x = (x ^ (x >> 15)) * kMixSecond;
  return x ^ (x >> 16);
}

/// The inverse of `mix32`.
constexpr uint32_t unmix32(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x43021123U;
  x = (x ^ (x >> 15) ^ (x >> 30)) * 0x1d69e2a5U;
  return x ^ (x >> 16);
}
static_assert(unmix32(mix32(0x89abcdefU)) == 0x89abcdefU);

/// A bijection that spreads every input bit (the SplitMix64 finaliser).
constexpr uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

/// Hashes two values into one. Their order matters.
constexpr uint64_t combine(uint64_t first, uint64_t second) {
  return mix64(mix64(first + 0x9e3779b97f4a7c15ULL) + second);
}

/// Maps a well-spread hash evenly onto [0, size).
constexpr uint32_t reduce(uint32_t hash, uint32_t size) { return static_cast<uint32_t>((uint64_t{hash} * size) >> 32); }

}  // namespace headrace
