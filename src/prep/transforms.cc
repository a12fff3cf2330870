#include "prep/transforms.h"

#include "base/archive.h"

namespace headrace {

std::vector<uint32_t> InputRule::keys_of(std::vector<uint32_t> hashes) const {
  for (uint32_t& hash : hashes) hash = key_of(hash);
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  return hashes;
}

FeatureShape Transforms::shape() const {
  FeatureShape shape;
  for (const NumberFeature& feature : numbers) {
    shape.spread_numbers.push_back(static_cast<uint32_t>(shape.dense + (feature.is_log_scaled() ? 1 : 0)));
    shape.dense += feature.width();
  }
  for (const CategoryFeature& feature : categories) shape.tables.push_back(feature.slots);
  for (const SparseFeature& feature : sparse) shape.sparse.push_back(feature.slots);
  shape.crosses = crosses;
  return shape;
}

FeatureNames Transforms::feature_names() const {
  FeatureNames names;
  for (const NumberFeature& feature : numbers) {
    const std::string& name = inputs[feature.input].name;
    names.dense.push_back(name);
    if (feature.is_log_scaled()) names.dense.push_back(name + "_log");
    if (feature.flags_missing) names.dense.push_back(name + "_missing");
  }
  for (const CategoryFeature& feature : categories) {
    constexpr std::array kSuffixes{"", "_month", "_weekday", "_hour", "_code", "_stand_in", "_code"};
    const bool is_also_number = std::ranges::count(numbers, feature.input, &NumberFeature::input) > 0;
    names.tables.push_back(inputs[feature.input].name +
                           (is_also_number ? kSuffixes.at(static_cast<size_t>(feature.part)) : ""));
  }
  for (const SparseFeature& feature : sparse) names.sparse.push_back(inputs[feature.input].name);
  return names;
}

const InputRule& Transforms::rule(uint32_t input) const {
  static const InputRule kNone;
  const auto found = rules.find(input);
  return found == rules.end() ? kNone : found->second;
}

FeatureSources::FeatureSources(const Transforms& transforms) {
  for (const NumberFeature& feature : transforms.numbers) dense.insert(dense.end(), feature.width(), feature.input);
  for (const CategoryFeature& feature : transforms.categories) tables.push_back(feature.input);
  for (const SparseFeature& feature : transforms.sparse) sparse.push_back(feature.input);
}

uint32_t FeatureSources::of(const Factor& factor) const {
  if (factor.kind == CellKind::kNumber) return dense[factor.index];
  return factor.kind == CellKind::kCategory ? tables[factor.index] : sparse[factor.index];
}

std::vector<InputFeatures> features_by_input(const Transforms& transforms) {
  const FeatureSources sources(transforms);
  std::vector<InputFeatures> features(transforms.inputs.size());
  for (uint32_t c = 0; c < sources.dense.size(); ++c) features[sources.dense[c]].dense.push_back(c);
  for (uint32_t t = 0; t < sources.tables.size(); ++t) features[sources.tables[t]].tables.push_back(t);
  return features;
}

uint32_t Transforms::slot_of(const CategoryFeature& feature, uint32_t hash) const {
  const InputRule& own = rule(feature.input);
  const uint32_t key = own.view().set_apart(hash);
  return feature.is_hashed() ? hashed_slot(key, feature.slots, own.ignored_bits)
                             : feature.vocabulary.view(own.ignored_bits).slot(key);
}

bool Transforms::has_style(FeatureStyle style) const {
  return std::ranges::all_of(numbers, [&](const NumberFeature& feature) {
    if (style == FeatureStyle::kRaw) return feature.flags_missing && !feature.is_log_scaled();
    return style == FeatureStyle::kScaled || feature.width() == 1;
  });
}

std::vector<int8_t> dense_directions(const Transforms& transforms, const Monotone& monotone) {
  std::vector<int8_t> directions;
  if (monotone.empty()) return directions;
  for (const NumberFeature& feature : transforms.numbers) {
    const auto found = monotone.find(transforms.inputs[feature.input].name);
    directions.insert(directions.end(), feature.width(), found != monotone.end() ? found->second : int8_t{0});
    if (feature.flags_missing) directions.back() = 0;
  }
  return directions;
}

void Transforms::validate() const {
  const auto expect = [](bool condition) { expect_intact(condition, "its transforms are inconsistent"); };
  const auto expect_input = [&](uint32_t input, CellKind kind) {
    expect(input < inputs.size() && kind_of(inputs[input].type) == kind);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    expect(inputs[i].type < ColumnType::kUnusable && (i == 0 || inputs[i - 1].name < inputs[i].name));
  }
  for (const NumberFeature& feature : numbers) {
    expect_input(feature.input, CellKind::kNumber);
    expect(feature.scale.low <= feature.scale.high);
  }
  for (const CategoryFeature& feature : categories) {
    expect_input(feature.input, feature.part == CellPart::kWhole ? CellKind::kCategory : CellKind::kNumber);
    expect(feature.part < CellPart::kRemainder || (feature.part == CellPart::kRemainder && feature.is_hashed()));
    if (is_calendar(feature.part)) {
      expect(feature.slots == calendar_slots(feature.part));
    } else if (feature.is_hashed()) {
      expect(feature.slots >= 2);
    } else {
      expect(feature.slots == kFirstKnownSlot + feature.vocabulary.keys.size() && !feature.vocabulary.seeds.empty());
    }
  }
  for (const SparseFeature& feature : sparse) {
    expect_input(feature.input, CellKind::kSparse);
    expect(feature.slots > 0 && feature.scales.size() == feature.vocabulary.keys.size());
    expect(feature.vocabulary.empty() || (feature.slots == feature.scales.size() && !feature.vocabulary.seeds.empty()));
  }
  const std::array counts{shape().dense, categories.size(), sparse.size()};
  for (const Cross& cross : crosses) {
    expect(cross.slots > 0);
    for (const Factor& factor : {cross.left, cross.right}) {
      expect(static_cast<size_t>(factor.kind) < counts.size() &&
             factor.index < counts.at(static_cast<size_t>(factor.kind)));
    }
  }
}

}  // namespace headrace
