#include "prep/spelling_rule.h"

#include "data/spellings.h"

namespace headrace {
namespace {

constexpr uint64_t kMinRowsOfCommonSpelling = 5;
constexpr uint64_t kMaxTimesRarer = 20;
/// The limit is low because every cell is compared with each kept spelling.
constexpr size_t kMaxKeptSpellings = 64;

bool are_one_value(uint32_t a, uint32_t b) { return (a | kSpellingBits) == (b | kSpellingBits); }

/// Returns whether many values differ only in spelling, as short codes in mixed case do, even if each of them is rare.
bool spelling_matters(const DistinctSketch& distinct) {
  const std::vector<uint32_t>& hashes = distinct.hashes();
  size_t twins = 0;
  for (size_t i = 1; i < hashes.size(); ++i) twins += are_one_value(hashes[i - 1], hashes[i]) ? 1 : 0;
  return twins > kMaxKeptSpellings && twins * 10 > hashes.size();
}

}  // namespace

InputRule spelling_rule(const DistinctSketch& distinct, std::span<const ValueCount> counts) {
  InputRule rule{.ignored_bits = kSpellingBits};
  const auto hash_of = [](const ValueCount& count) { return static_cast<uint32_t>(count.value); };
  while (!counts.empty()) {
    const auto end = std::ranges::find_if_not(
        counts, [&](const ValueCount& count) { return are_one_value(hash_of(count), hash_of(counts[0])); });
    const std::span spellings(counts.begin(), end);
    const ValueCount& most_frequent = *std::ranges::max_element(spellings, {}, &ValueCount::rows);
    for (const ValueCount& spelling : spellings) {
      const bool is_common =
          spelling.rows >= kMinRowsOfCommonSpelling && spelling.rows * kMaxTimesRarer >= most_frequent.rows;
      if (is_common && &spelling != &most_frequent) rule.kept_spellings.push_back(hash_of(spelling));
    }
    counts = counts.subspan(spellings.size());
  }
  const bool keeps_all_spellings = rule.kept_spellings.size() > kMaxKeptSpellings || spelling_matters(distinct);
  return keeps_all_spellings ? InputRule() : rule;
}

}  // namespace headrace
