#include "io/text/time_zones.h"

#include <bit>
#include <chrono>

#include "base/text.h"
#include "values/parse_time.h"

namespace headrace {
namespace {

/// One zone for each common daylight saving rule. Text gives only offsets, which are matched against these zones.
constexpr std::array kSeasonalZones{
    "Europe/Berlin",      "Europe/London",    "Europe/Athens",       "Atlantic/Azores",     "America/New_York",
    "America/Chicago",    "America/Denver",   "America/Los_Angeles", "America/Anchorage",   "America/Halifax",
    "America/St_Johns",   "America/Santiago", "America/Sao_Paulo",   "America/Mexico_City", "Australia/Sydney",
    "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem",      "Africa/Cairo",        "Europe/Moscow"};

TimeZone fixed_zone(int32_t offset) {
  const int32_t minutes = std::abs(offset) / 60;
  const char sign = offset < 0 ? '-' : '+';
  return {offset == 0 ? "UTC" : formatted("UTC{}{:02}:{:02}", sign, minutes / 60, minutes % 60), {{0, offset}}};
}

/// Returns the zone for `name` as Arrow stores it: a zone's name, or an offset.
TimeZone named_zone(const std::string& name) {
  namespace chrono = std::chrono;
  if (const std::optional<int32_t> offset = utc_offset_of("00:00" + name)) return fixed_zone(*offset);
  const chrono::time_zone* rules = nullptr;
  try {
    rules = chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    throw Error(ErrorKind::kData, "unknown_zone", formatted("the time zone {} is not known", quote(name)),
                "Give the column a zone such as Europe/Berlin, or read it in UTC with [--types COL=utc]."_msg);
  }
  TimeZone zone{name};
  const chrono::sys_seconds last = chrono::sys_days(chrono::year(2100) / 1 / 1);
  for (chrono::sys_seconds time = chrono::sys_days(chrono::year(1970) / 1 / 1); time < last;) {
    const chrono::sys_info period = rules->get_info(time);
    if (zone.offsets.empty() || zone.offsets.back().second != period.offset.count())
      zone.offsets.emplace_back(time.time_since_epoch().count(), period.offset.count());
    time = std::max(period.end, time + chrono::hours(1));
  }
  return zone.has_offset() ? zone : fixed_zone(0);
}

TimeZone zone_of_offsets(const std::set<std::optional<int32_t>>& offsets, uint32_t fitting_zones) {
  if (const std::optional<int32_t> only = *offsets.begin(); only && offsets.size() == 1) {
    TimeZone zone = fixed_zone(*only);
    zone.may_have_seasons = fitting_zones != 0;
    return zone;
  }
  return fitting_zones == 0 ? TimeZone() : named_zone(kSeasonalZones.at(std::countr_zero(fitting_zones)));
}

}  // namespace

ZoneEvidence evidence_of(const SeenOffsets& offsets) {
  if (offsets.empty()) return {};
  ZoneEvidence evidence{.has_offsets = true, .offset = offsets.begin()->second};
  for (const auto& [instant, offset] : offsets) {
    if (evidence.offset != offset) evidence.offset.reset();
  }
  for (size_t z = 0; z < kSeasonalZones.size() && evidence.offset != 0; ++z) {
    const std::chrono::time_zone* rules = std::chrono::locate_zone(kSeasonalZones.at(z));
    const bool fits = std::ranges::all_of(offsets, [&](const auto& seen) {
      const std::chrono::seconds instant(static_cast<int64_t>(seen.first));
      return rules->get_info(std::chrono::sys_seconds(instant)).offset.count() == seen.second;
    });
    evidence.fitting_zones |= (fits ? 1U : 0U) << z;
  }
  return evidence;
}

TimeZone shared_zone(const std::vector<ZoneEvidence>& files) {
  std::set<std::string> names;
  std::set<std::optional<int32_t>> offsets;
  uint32_t fitting_zones = UINT32_MAX;
  bool has_utc = false;
  for (const ZoneEvidence& file : files) {
    if (!file.name.empty()) names.insert(file.name);
    has_utc |= file.offset == 0;
    if (!file.has_offsets || file.offset == 0) continue;
    offsets.insert(file.offset);
    fitting_zones &= file.fitting_zones;
  }
  std::optional<TimeZone> named;
  for (const std::string& name : names) {
    TimeZone zone = named_zone(name);
    has_utc |= !zone.has_offset();
    if (!zone.has_offset()) continue;
    if (named && named->offsets != zone.offsets) return {};
    named = std::move(zone);
  }
  if (named) return *named;
  if (!offsets.empty()) return zone_of_offsets(offsets, fitting_zones);
  return has_utc ? fixed_zone(0) : TimeZone();
}

}  // namespace headrace
