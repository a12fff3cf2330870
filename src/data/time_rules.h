// What a column of times needs beyond its type: the unit of its numbers, and its zone.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace headrace {

/// What a number counts, where it stands for a time. The numbers are stored in model files: only append.
enum class TimeUnit : uint8_t {
  kSeconds = 0,  ///< Since 1970, as the next three are.
  kMilliseconds = 1,
  kMicroseconds = 2,
  kNanoseconds = 3,
  kSerialDays = 4,  ///< Since 30 December 1899, as in spreadsheets.
  kDays = 5,        ///< Since 1970, as in R and Arrow.
};

inline constexpr std::array kTimeUnits{TimeUnit::kSeconds,     TimeUnit::kMilliseconds, TimeUnit::kMicroseconds,
                                       TimeUnit::kNanoseconds, TimeUnit::kSerialDays,   TimeUnit::kDays};
inline constexpr double kSecondsInADay = 86400;
/// Beyond this many seconds from 1970, which is after the year 9999, a number is in some other unit.
inline constexpr double kLargestTime = 3e11;
inline constexpr double kSecondsInAYear = 365.25 * kSecondsInADay;

/// Seconds since 1970. Rounding keeps a full hour from falling just short of itself.
inline double to_seconds(double number, TimeUnit unit) {
  constexpr double kSerialOf1970 = 25569;
  switch (unit) {
    case TimeUnit::kMilliseconds: return number / 1e3;
    case TimeUnit::kMicroseconds: return number / 1e6;
    case TimeUnit::kNanoseconds: return std::round(number / 1e3) / 1e6;
    case TimeUnit::kSerialDays: return std::round((number - kSerialOf1970) * kSecondsInADay);
    case TimeUnit::kDays: return number * kSecondsInADay;
    default: return number;
  }
}

/// A zone with all its changes of the clock, so that a model needs no database of zones.
struct TimeZone {
  std::string name;  ///< Empty for no zone.
  /// From each of these instants on, the clock is so many seconds ahead of UTC. The first offset also holds before.
  std::vector<std::pair<double, int32_t>> offsets;
  /// Only one offset was seen, and it may be that of one season.
  bool may_have_seasons = false;

  [[nodiscard]] int32_t offset_at(double instant) const {
    const auto next = std::ranges::upper_bound(offsets, instant, {}, &std::pair<double, int32_t>::first);
    return offsets.empty() ? 0 : next == offsets.begin() ? next->second : (next - 1)->second;
  }
  /// Whether its clock ever differs from UTC.
  [[nodiscard]] bool has_offset() const { return offsets.size() > 1 || offset_at(0) != 0; }
  void fields(auto& archive) { archive(name, offsets, may_have_seasons); }
};

}  // namespace headrace
