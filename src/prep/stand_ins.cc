#include "prep/stand_ins.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "data/cells.h"
#include "data/time_rules.h"

namespace headrace {
namespace {

/// The limit applies to each end of a column's range.
constexpr size_t kMaxStandIns = 3;
constexpr uint64_t kMinRepeats = 3;

/// The range of the values that are not stand-ins.
struct Bulk {
  double low;
  double high;
  bool has_few_values;
};

bool is_far_from(const Bulk& bulk, const ValueCount& candidate) {
  const double gap = std::max(bulk.low - candidate.value, candidate.value - bulk.high);
  const double spans = gap / (bulk.high - bulk.low);
  const bool repeats = candidate.rows >= kMinRepeats;
  const bool is_only_negative = candidate.value < 0 && bulk.low >= 0;
  if (is_usual_stand_in(candidate.value)) return spans > 10 || (repeats && (spans > 1.5 || is_only_negative));
  if (!repeats) return false;
  if (bulk.has_few_values) return spans > 10;
  return spans > (is_only_negative ? 0.25 : 4);
}

}  // namespace

bool is_usual_stand_in(double value) {
  const double size = std::abs(value);
  const bool ends_a_type =
      size >= 1e15 || std::ranges::any_of(std::array{0x1p15, 0x1p16, 0x1p31, 0x1p32},
                                          [&](double end) { return size == end - 1 || value == -end; });
  return ends_a_type ||
         (size >= 99 && spell_number(ColumnType::kFloat, size).find_first_not_of("9.") == std::string::npos);
}

std::string spell_number(ColumnType type, double value) {
  if (type == ColumnType::kTime && std::abs(value) < kMaxTime) return format_time(value);
  return std::abs(value) < kFloatPrecisionLimit ? formatted("{}", static_cast<float>(value)) : format_number(value);
}

std::vector<ValueCount> find_stand_ins(std::span<const ValueCount> counts, bool has_gap) {
  if (counts.size() < 3) return {};
  const bool has_few_values = counts.size() < 2 * kMaxStandIns + 2 && !has_gap;
  const auto step_after = [&](size_t i) { return counts[i + 1].value - counts[i].value; };
  // The bulk starts as the values that are too far from either end to be stand-ins. If there are only a few values, it
  // starts as the two that are closest together.
  size_t low = has_few_values ? 0 : kMaxStandIns;
  for (size_t i = 1; has_few_values && i + 1 < counts.size(); ++i) low = step_after(i) < step_after(low) ? i : low;
  size_t high = has_few_values ? low + 1 : counts.size() - 1 - kMaxStandIns;
  while (true) {
    const Bulk bulk{counts[low].value, counts[high].value, high - low < 2 * kMaxStandIns && !has_gap};
    const auto are_far = [&](std::span<const ValueCount> outer) {
      return std::ranges::all_of(outer, [&](const ValueCount& count) { return is_far_from(bulk, count); });
    };
    if (!are_far(counts.first(low))) {
      --low;
    } else if (!are_far(counts.subspan(high + 1))) {
      ++high;
    } else {
      break;
    }
  }
  std::vector<ValueCount> found(counts.begin(), counts.end());
  found.erase(found.begin() + static_cast<ptrdiff_t>(low), found.begin() + static_cast<ptrdiff_t>(high) + 1);
  return found;
}

std::vector<double> remove_stand_ins(std::vector<ValueCount>& counts) {
  std::vector<double> values;
  for (const ValueCount& stand_in : find_stand_ins(counts)) values.push_back(stand_in.value);
  std::erase_if(counts, [&](const ValueCount& count) { return std::ranges::count(values, count.value) > 0; });
  return values;
}

}  // namespace headrace
