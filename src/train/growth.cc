#include "train/growth.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "prep/vocabulary_texts.h"

namespace headrace {
namespace {

constexpr size_t kMaxKnownValues = 1U << 16;

std::vector<uint32_t> new_values(const CategoryFeature& feature, const InputRule& rule, const DistinctSketch& values) {
  const VocabularyView known = feature.vocabulary.view();
  std::vector<uint32_t> hashes;
  std::ranges::copy_if(rule.keys_of(values.hashes()), std::back_inserter(hashes),
                       [&](uint32_t hash) { return known.keys[known.place(hash)] != hash; });
  return hashes;
}

ParentSlots extend_vocabulary(std::vector<uint32_t> hashes, CategoryFeature& feature) {
  hashes.insert(hashes.end(), feature.vocabulary.keys.begin(), feature.vocabulary.keys.end());
  std::ranges::sort(hashes);
  const Vocabulary earlier = std::exchange(feature.vocabulary, Vocabulary::of(hashes));
  feature.slots = kFirstKnownSlot + static_cast<uint32_t>(hashes.size());
  ParentSlots parents{kMissingSlot, kUnknownSlot};
  for (const uint32_t hash : feature.vocabulary.keys) {
    const uint32_t place = earlier.view().place(hash);
    const bool is_known = earlier.keys[place] == hash;
    parents.push_back(is_known ? kFirstKnownSlot + place : kUnknownSlot);
  }
  return parents;
}

/// Returns the texts of a grown vocabulary, or nothing if any is unknown. `found` holds the texts seen in the new rows.
std::vector<std::string> grown_texts(const std::vector<std::string>& earlier, const ParentSlots& parents,
                                     std::vector<std::string> found) {
  if (earlier.empty()) return {};
  for (size_t i = 0; i < found.size(); ++i) {
    if (const uint32_t parent = parents[kFirstKnownSlot + i]; parent >= kFirstKnownSlot)
      found[i] = earlier[parent - kFirstKnownSlot];
  }
  return std::ranges::any_of(found, &std::string::empty) ? std::vector<std::string>() : found;
}

/// Doubles a hashed table. Slots divide the range of hashes in order, so each slot splits into two neighbours.
ParentSlots split_slots(CategoryFeature& feature) {
  feature.slots = 1 + (feature.slots - 1) * 2;
  ParentSlots parents{kMissingSlot};
  for (uint32_t slot = 0; slot + 1 < feature.slots; ++slot) parents.push_back(1 + slot / 2);
  return parents;
}

}  // namespace

std::vector<std::string> grow_tables(Context& context, const Dataset& dataset, uint64_t max_hashed_slots,
                                     Model& model) {
  Transforms& transforms = model.transforms;
  const FeatureShape shape = transforms.shape();
  const bool can_grow = model.can_grow() && transforms.crosses.empty();
  uint64_t hashed = std::accumulate(shape.sparse.begin(), shape.sparse.end(), uint64_t{0});
  for (const CategoryFeature& feature : transforms.categories) hashed += feature.is_hashed() ? feature.slots : 0;
  model.vocabularies.resize(transforms.categories.size());
  std::vector<ParentSlots> parents(transforms.categories.size());
  std::vector<std::string> crowded;
  const Reservation memory = context.budget().reserve(can_grow ? 4 * model.bytes() : 0, "the model");
  for (size_t t = 0; t < parents.size(); ++t) {
    CategoryFeature& feature = transforms.categories[t];
    if (feature.part != CellPart::kWhole && feature.part != CellPart::kCode) continue;
    const std::string& name = transforms.inputs[feature.input].name;
    const size_t column = find_column(dataset.table().schema(), name).value();
    const DistinctSketch& values = dataset.summary().training.columns[column].distinct;
    if (feature.is_hashed()) {
      // Assume that each earlier update brought as many distinct values as this one.
      const bool is_crowded = 4 * values.count() * static_cast<double>(model.record.updates + 1) > feature.slots;
      if (!can_grow || !is_crowded || hashed + feature.slots > max_hashed_slots) continue;
      hashed += feature.slots;
      parents[t] = split_slots(feature);
    } else if (const std::vector<uint32_t> hashes = new_values(feature, transforms.rule(feature.input), values);
               !hashes.empty()) {
      const bool fits = can_grow && feature.slots + hashes.size() <= kMaxKnownValues;
      if (fits) {
        parents[t] = extend_vocabulary(hashes, feature);
        model.vocabularies[t] = grown_texts(model.vocabularies[t], parents[t],
                                            vocabulary_texts(transforms, feature, dataset.summary(), column));
      }
      if ((!fits || !values.is_exact()) && std::ranges::count(crowded, name) == 0) crowded.push_back(name);
    }
  }
  if (can_grow && !parents.empty()) model.grow_tables(shape, parents);
  return crowded;
}

}  // namespace headrace
