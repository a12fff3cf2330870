#include "prep/sample_values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/cells.h"
#include "kernels/kernels.h"

namespace headrace {

std::vector<double> sorted_numbers(std::span<const double> sample) {
  // As integers, negative numbers sort backwards and last, unless all their bits are flipped, and the others' sign bit.
  constexpr uint64_t kSign = uint64_t{1} << 63;
  std::vector<uint64_t> keys;
  keys.reserve(sample.size());
  for (const double x : sample) {
    const auto bits = std::bit_cast<uint64_t>(x);
    if (!std::isnan(x)) keys.push_back(bits >= kSign ? ~bits : bits | kSign);
  }
  vector_kernels().sort_integers(keys.data(), keys.size());
  std::vector<double> numbers(keys.size());
  std::ranges::transform(keys, numbers.begin(),
                         [](uint64_t key) { return std::bit_cast<double>(key >= kSign ? key - kSign : ~key); });
  return numbers;
}

std::vector<ValueCount> count_values(std::span<const double> sample) {
  std::vector<ValueCount> counts;
  for (const double value : sorted_numbers(sample)) {
    if (counts.empty() || counts.back().value != value) counts.push_back({value, 0});
    ++counts.back().rows;
  }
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
