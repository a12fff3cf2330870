// The 16-bit floating-point formats for the operands of matrix products.
#pragma once

#include <bit>
#include <cstdint>

#include "base/anywhere.h"

namespace headrace {

enum class Precision : uint8_t { kFp32, kBf16, kFp16 };

/// `to_bf16` and `to_fp16` round to the nearest value, with ties to even.
HEADRACE_ANYWHERE inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffffU) > 0x7f800000U) return 0x7fc0;
  return static_cast<uint16_t>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

HEADRACE_ANYWHERE inline uint16_t to_fp16(float value) {
  const uint32_t size = std::bit_cast<uint32_t>(value) & 0x7fffffffU;
  uint32_t code = 0;
  if (size >= 0x47800000U) {  // 2^16 or more, or not a number.
    code = size > 0x7f800000U ? 0x7e00 : 0x7c00;
  } else if (size < 0x38800000U) {  // Below 2^-14, fp16 has the spacing that fp32 has at 0.5.
    code = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000U;
  } else {
    code = (size - 0x38000000U + 0xfffU + (size >> 13 & 1U)) >> 13;
  }
  return static_cast<uint16_t>(code | (std::bit_cast<uint32_t>(value) >> 16 & 0x8000U));
}

HEADRACE_ANYWHERE inline float from_bf16(uint16_t code) { return std::bit_cast<float>(uint32_t{code} << 16); }

HEADRACE_ANYWHERE inline float from_fp16(uint16_t code) {
  const uint32_t size = code & 0x7fffU;
  float value = 0;
  if (size >= 0x7c00U) {  // Infinite, or not a number.
    value = std::bit_cast<float>(size << 13 | 0x7f800000U);
  } else if (size < 0x400U) {  // Subnormal.
    value = static_cast<float>(size) * 0x1p-24F;
  } else {
    value = std::bit_cast<float>((size << 13) + 0x38000000U);
  }
  return (code & 0x8000U) != 0 ? -value : value;
}

/// Dynamic loss scaling (Micikevicius et al., 2018). fp16 has little range, so gradients are multiplied by `factor` in
/// the backward pass. A step that overflows is skipped and halves the factor, and a run of good steps doubles it.
struct LossScale {
  static constexpr uint32_t kStepsToGrow = 500;

  float factor = 0x1p12F;
  uint32_t good_steps = 0;

  template <class Archive>
  void fields(Archive& archive) {
    archive(factor, good_steps);
  }

  HEADRACE_ANYWHERE void update(bool has_overflowed) {
    good_steps = has_overflowed ? 0 : (good_steps + 1) % kStepsToGrow;
    if (has_overflowed && factor > 0x1p-24F) factor /= 2;
    if (!has_overflowed && good_steps == 0 && factor < 0x1p24F) factor *= 2;
  }
};

}  // namespace headrace
