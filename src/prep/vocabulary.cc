#include "prep/vocabulary.h"

#include <algorithm>

#include "base/random.h"

namespace headrace {

// Hash and displace (Belazzougui, Botelho and Dietzfelbinger, 2009): each bucket, fullest first, tries seeds until all
// its keys land on free places.
Vocabulary Vocabulary::of(std::span<const uint32_t> hashes) {
  Vocabulary vocabulary{std::vector<uint32_t>(hashes.size()), std::vector<uint32_t>(hashes.size() / 2 + 1)};
  const VocabularyView view = vocabulary.view();
  std::vector<std::vector<uint32_t>> buckets(view.buckets);
  for (const uint32_t hash : hashes) buckets[reduce(hash, view.buckets)].push_back(hash);
  std::ranges::stable_sort(buckets, std::greater(), &std::vector<uint32_t>::size);

  Random random(0);
  for (const std::vector<uint32_t>& bucket : buckets) {
    size_t placed = 0;
    while (placed < bucket.size()) {
      for (; placed > 0; --placed) vocabulary.keys[view.place(bucket[placed - 1])] = 0;
      vocabulary.seeds[reduce(bucket[0], view.buckets)] = static_cast<uint32_t>(random.next());
      for (; placed < bucket.size() && vocabulary.keys[view.place(bucket[placed])] == 0; ++placed) {
        vocabulary.keys[view.place(bucket[placed])] = bucket[placed];
      }
    }
  }
  return vocabulary;
}

}  // namespace headrace
