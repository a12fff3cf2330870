#include "io/text/role_profile.h"

#include "data/cells.h"
#include "data/column_names.h"
#include "values/parse_time.h"
#include "values/scanning.h"

namespace headrace {
namespace {

constexpr size_t kMaxWatchedTexts = 8192;
constexpr uint64_t kMaxWatchedNumbers = 512;
constexpr size_t kMaxWatchedOffsets = 2048;
constexpr double kMinWordsInFreeText = 1.8;

constexpr double year_start(double year) { return (year - 1970) * kSecondsInAYear; }

/// Returns the unit in which `number` is a plausible time. The units' ranges do not overlap, so there is at most one.
std::optional<TimeUnit> likely_unit(double number) {
  for (const TimeUnit unit : kTimeUnits) {
    const double first = year_start(unit == TimeUnit::kSerialDays ? 1920 : 1980);
    const double time = to_seconds(number, unit);
    if (unit != TimeUnit::kDays && time >= first && time <= year_start(2100)) return unit;
  }
  return std::nullopt;
}

/// Counts the space-separated runs that have a letter. Chinese and Japanese have no spaces, and about two characters to
/// a word.
size_t count_words(std::string_view text) {
  size_t words = 0;
  size_t ideographs = 0;
  bool is_counted = false;
  for (const char c : text) {
    const bool is_part_of_word = is_letter(c) || static_cast<unsigned char>(c) >= 0x80;
    words += is_part_of_word && !is_counted ? 1 : 0;
    is_counted = c != ' ' && (is_counted || is_part_of_word);
    ideographs += starts_ideograph(c) ? 1 : 0;
  }
  return std::max(words, ideographs / 2);
}

}  // namespace

void RoleProfile::add_text(std::string_view text) {
  if (!may_be_free_text()) return;
  ++texts_;
  words_ += count_words(text);
  text_hashes_.push_back(category_hash(text));
}

void RoleProfile::add_number(double number) {
  has_rounded_integers_ |= std::abs(number) >= kMaxExactInteger;
  if (!(number > 0) || !may_hold_times()) return;
  ++numbers_;
  const std::optional<TimeUnit> unit = likely_unit(number);
  if (!unit) return;
  const double time = to_seconds(number, *unit);
  ++times_.at(static_cast<size_t>(*unit));
  whole_minutes_ += std::fmod(time, 60) == 0 ? 1 : 0;
  earliest_ = std::min(earliest_, time);
  latest_ = std::max(latest_, time);
}

void RoleProfile::add_time(std::string_view text, double time) {
  const std::optional<int32_t> offset = utc_offset_of(text);
  if (!offset || time < 0 || time > year_start(2100)) return;
  // One time for each day is enough to show when the clocks change.
  const auto next = offsets_.lower_bound({time - kSecondsInADay, INT32_MIN});
  const bool is_known = next != offsets_.end() && next->first < time + kSecondsInADay && next->second == *offset;
  if (!is_known && offsets_.size() < kMaxWatchedOffsets) offsets_.emplace(time, *offset);
}

bool RoleProfile::may_be_free_text() const {
  constexpr uint64_t kFirstTexts = 256;
  return texts_ < kFirstTexts || (texts_ < kMaxWatchedTexts && 2 * words_ > 3 * texts_);
}

bool RoleProfile::may_hold_times() const {
  constexpr uint64_t kFirstNumbers = 32;
  return numbers_ < kFirstNumbers || (numbers_ < kMaxWatchedNumbers && 2 * std::ranges::max(times_) > numbers_);
}

bool RoleProfile::may_hold_times(double min, double max, std::string_view name) {
  const std::optional<TimeUnit> unit = likely_unit(max);
  return names_a_time(name) || (unit && unit != TimeUnit::kSerialDays && (min <= 0 || likely_unit(min) == unit));
}

bool RoleProfile::is_free_text() const {
  constexpr uint64_t kMinTexts = 20;
  if (texts_ < kMinTexts) return false;
  std::vector<uint32_t> hashes = text_hashes_;
  std::ranges::sort(hashes);
  const auto distinct = static_cast<double>(hashes.size() - std::ranges::unique(hashes).size());
  const double distinct_share = distinct / static_cast<double>(texts_);
  const double words = static_cast<double>(words_) / static_cast<double>(texts_);
  // The longer the texts are, the more they may repeat without being categories.
  return (words >= kMinWordsInFreeText && distinct_share > 0.9) || (words >= 2.5 && distinct_share > 0.5) ||
         (words >= 5 && distinct > 200);
}

std::optional<TimeUnit> RoleProfile::time_unit() const {
  const auto* const best = std::ranges::max_element(times_);
  if (*best == 0 || *best * 5 < numbers_ * 4) return std::nullopt;
  return static_cast<TimeUnit>(best - times_.begin());
}

bool RoleProfile::are_numbers_times(TimeUnit unit, std::string_view name) const {
  if (names_a_code(name)) return false;
  // Salaries and mileages are as large as spreadsheet serial dates, and many more things are as large as those before
  // 1970.
  if (unit == TimeUnit::kSerialDays) return names_a_date(name) && latest_ >= 0;
  if (names_a_time(name)) return true;
  const uint64_t count = times_.at(static_cast<size_t>(unit));
  const bool is_recent = earliest_ >= year_start(2000) && latest_ <= year_start(2040);
  const double span = latest_ - earliest_;
  const bool is_like_a_log = span >= 60 && span <= 5 * kSecondsInAYear && earliest_ >= year_start(2010);
  return count >= 20 && count == numbers_ && is_recent && span > 0 && (whole_minutes_ == count || is_like_a_log) &&
         !names_an_amount(name);
}

RoleEvidence RoleProfile::evidence(const Column& column) const {
  RoleEvidence role;
  if (column.type == ColumnType::kString) role.is_free_text = is_free_text();
  if (column.type == ColumnType::kTime) role.zone = evidence_of(offsets_);
  if (column.type == ColumnType::kInteger || column.type == ColumnType::kFloat) {
    role.has_rounded_integers = has_rounded_integers_;
    role.time_unit = time_unit();
    role.are_numbers_times = role.time_unit && are_numbers_times(*role.time_unit, column.name);
  }
  return role;
}

}  // namespace headrace
