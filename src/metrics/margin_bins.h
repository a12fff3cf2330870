#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace headrace {

/// Cuts margins into fixed bins, which are narrow near zero and wider further out. Sums over them can be merged.
class MarginBins {
 public:
  /// Each doubling of a margin's size is cut into 2^octave_bits bins.
  explicit MarginBins(int octave_bits) : octave_bits_(octave_bits) {}

  [[nodiscard]] size_t size() const { return 2 * (kOctaves << octave_bits_); }
  /// A higher margin never has a lower bin.
  [[nodiscard]] size_t bin_of(float margin) const {
    const size_t half = size() / 2;
    // A float's bits are close to its logarithm.
    const uint32_t bits = std::bit_cast<uint32_t>(std::abs(margin) + kEvenBelow) - std::bit_cast<uint32_t>(kEvenBelow);
    const size_t steps = std::min<size_t>(bits >> (kMantissaBits - octave_bits_), half - 1);
    return margin < 0 ? half - 1 - steps : half + steps;
  }

 private:
  /// Below this size, the bins are evenly spaced.
  static constexpr float kEvenBelow = 0x1p-4F;
  static constexpr size_t kOctaves = 12;
  static constexpr int kMantissaBits = 23;

  int octave_bits_;
};

}  // namespace headrace
