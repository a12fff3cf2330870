// Transforms of one cell, which the CPU and a GPU share.
#pragma once

#include "compute/kernels.h"

namespace headrace {

enum class CalendarPart : uint8_t { kNone, kMonth, kWeekday, kHour };

HEADRACE_ANYWHERE inline uint32_t calendar_slot(double time, CalendarPart part) {
  if (!(std::abs(time) < 1e12)) return kMissingSlot;
  // The Gregorian calendar repeats after 400 years, which are whole weeks. This counts from a Wednesday, 1 March of
  // the first of such years, long before any time that is allowed.
  constexpr int64_t kDaysInCycle = 146'097;
  constexpr int64_t kDaysTo1970 = 719'468 + 100 * kDaysInCycle;
  const int64_t hours = (static_cast<int64_t>(std::floor(time)) + kDaysTo1970 * 86'400) / 3600;
  if (part == CalendarPart::kHour) return kFirstKnownSlot + static_cast<uint32_t>(hours % 24);
  const auto day = static_cast<uint32_t>(hours / 24 % kDaysInCycle);
  if (part == CalendarPart::kWeekday) return kFirstKnownSlot + (day + 2) % 7;
  // After Howard Hinnant's civil_from_days.
  const uint32_t year = (day - day / 1460 + day / 36'524 - day / 146'096) / 365;
  const uint32_t day_of_year = day - (365 * year + year / 4 - year / 100);
  return kFirstKnownSlot + ((5 * day_of_year + 2) / 153 + 2) % 12;
}

/// Leaves values up to 1 alone, and grows by their logarithm from there.
HEADRACE_ANYWHERE inline float tame(float value) {
  return std::abs(value) <= 1 ? value : std::copysign(1 + std::log(std::abs(value)), value);
}

/// Turns a sparse value's name into its slot, and scales it. Returns false for a name that the vocabulary lacks.
HEADRACE_ANYWHERE inline bool place_value(SparseValue& item, uint32_t slots, const VocabularyView& vocabulary,
                                          const std::pair<float, float>* scales) {
  if (vocabulary.size == 0) {
    item = {reduce(item.hash, slots), tame(item.value)};
    return true;
  }
  const uint32_t slot = vocabulary.place(item.hash);
  if (vocabulary.keys[slot] != item.hash) return false;
  item = {slot, tame(std::clamp((item.value - scales[slot].first) * scales[slot].second, -1e30F, 1e30F))};
  return true;
}

}  // namespace headrace
