#pragma once

#include <cstdint>
#include <utility>

#include "base/hash.h"

namespace headrace {

/// A seeded generator whose output, unlike the standard distributions', is the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() { return mix64(state_ += 0x9e3779b97f4a7c15ULL); }
  /// Returns a uniform integer in [0, size).
  uint32_t below(size_t size) { return reduce(static_cast<uint32_t>(next()), static_cast<uint32_t>(size)); }
  /// Returns a uniform number in [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  void shuffle(auto&& items) {
    for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  uint64_t state_;
};

}  // namespace headrace
