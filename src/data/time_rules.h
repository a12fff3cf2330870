// The units and time zones with which a column of times is read.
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
  kSeconds = 0,  ///< This unit and the next three count from 1970.
  kMilliseconds = 1,
  kMicroseconds = 2,
  kNanoseconds = 3,
  kSerialDays = 4,  ///< Days since 30 December 1899, as in spreadsheets.
  kDays = 5,        ///< Days since 1970, as in R and Arrow.
};

inline constexpr std::array kTimeUnits{TimeUnit::kSeconds,     TimeUnit::kMilliseconds, TimeUnit::kMicroseconds,
                                       TimeUnit::kNanoseconds, TimeUnit::kSerialDays,   TimeUnit::kDays};
inline constexpr double kSecondsInADay = 86400;
/// Beyond this many seconds from 1970, which is after the year 9999, a number is in some other unit.
inline constexpr double kMaxTime = 3e11;
inline constexpr double kSecondsInAYear = 365.25 * kSecondsInADay;

/// Converts a number in `unit` to seconds since 1970. Rounding keeps a time such as 08:00:00 from becoming
/// 07:59:59.999.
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

/// A time zone with all its changes of offset, so that a model needs no time zone database.
struct TimeZone {
  std::string name;  ///< The name is empty if there is no zone.
  /// Each pair is an instant, and the seconds by which the clock is ahead of UTC from then on. The first offset also
  /// applies to earlier times.
  std::vector<std::pair<double, int32_t>> offsets;
  /// Only one offset was seen, so the zone may have daylight saving time that the data does not show.
  bool may_have_seasons = false;

  [[nodiscard]] int32_t offset_at(double instant) const {
    if (offsets.empty()) return 0;
    const auto next = std::ranges::upper_bound(offsets, instant, {}, &std::pair<double, int32_t>::first);
    return next == offsets.begin() ? next->second : (next - 1)->second;
  }
  /// Returns whether the zone's clock ever differs from UTC.
  [[nodiscard]] bool has_offset() const { return offsets.size() > 1 || offset_at(0) != 0; }
  void fields(auto& archive) { archive(name, offsets, may_have_seasons); }
};

}  // namespace headrace
