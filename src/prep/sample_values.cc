#include "prep/sample_values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/cells.h"

namespace headrace {

std::vector<ValueCount> count_values(std::span<const double> sample) {
  std::vector<ValueCount> counts = ValueGroups(sample).counts;
  std::erase_if(counts, [](const ValueCount& count) { return std::isnan(count.value); });
  std::ranges::sort(counts, {}, &ValueCount::value);
  return counts;
}

std::vector<double> ranks_of(std::vector<double> sample) {
  std::vector<ValueCount> counts = count_values(sample);
  std::vector<double> ranks;
  double below = 0;
  for (const ValueCount& count : counts) {
    ranks.push_back(below + static_cast<double>(count.rows) / 2);
    below += static_cast<double>(count.rows);
  }
  for (double& x : sample)
    x = std::isnan(x) ? below / 2 : ranks[std::ranges::lower_bound(counts, x, {}, &ValueCount::value) - counts.begin()];
  return sample;
}

double effective_values(std::span<const ValueCount> counts) {
  double rows = 0;
  double equal_pairs = 0;
  for (const ValueCount& count : counts) {
    rows += static_cast<double>(count.rows);
    equal_pairs += static_cast<double>(count.rows * (count.rows - 1));
  }
  return equal_pairs > 0 ? rows * (rows - 1) / equal_pairs : INFINITY;
}

ValueGroups::ValueGroups(std::span<const double> sample) {
  constexpr uint32_t kFree = UINT32_MAX;
  const auto bits_of = [](double value) { return std::bit_cast<uint64_t>(std::isnan(value) ? kMissingNumber : value); };
  std::vector<uint32_t> table(std::bit_ceil(2 * sample.size() + 1), kFree);
  of_row.reserve(sample.size());
  for (const double value : sample) {
    size_t place = mix64(bits_of(value)) & (table.size() - 1);
    while (table[place] != kFree && bits_of(counts[table[place]].value) != bits_of(value))
      place = (place + 1) & (table.size() - 1);
    if (table[place] == kFree) {
      table[place] = static_cast<uint32_t>(counts.size());
      counts.push_back({value, 0});
    }
    of_row.push_back(table[place]);
    ++counts[table[place]].rows;
  }
}

}  // namespace headrace
