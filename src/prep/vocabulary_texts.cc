#include "prep/vocabulary_texts.h"

#include "prep/stand_ins.h"

namespace headrace {
namespace {

/// A hash and the text that it stands for. If several share a key, the text with the most rows is shown.
struct Spelled {
  uint32_t hash;
  std::string text;
  uint64_t rows = 0;
};

std::vector<Spelled> spelled_numbers(const Vocabulary& vocabulary, const std::vector<ValueCount>& sampled) {
  std::vector<Spelled> found;
  const auto add = [&](double value) { found.push_back({code_hash(value), spell_number(ColumnType::kFloat, value)}); };
  for (const ValueCount& count : sampled) add(count.value);
  // The hash of a short code can be inverted, which recovers the codes that the sample missed.
  if (sampled.empty() || std::max(-sampled.front().value, sampled.back().value) >= kFirstLongCode) return found;
  for (const uint32_t key : vocabulary.keys) {
    const double value = std::bit_cast<float>(unmix32(key) ^ kNumberSalt);
    if (std::abs(value) < kFirstLongCode && value == std::floor(value)) add(value);
  }
  return found;
}

std::vector<Spelled> spelled_categories(const ValueNames& names, const DistinctSketch& trained,
                                        const std::vector<ValueCount>& sampled) {
  std::vector<Spelled> found;
  for (size_t i = 0; i < names.size(); ++i) {
    const uint32_t hash = names.hash(i);
    if (trained.is_exact() && !std::ranges::binary_search(trained.hashes(), hash)) continue;
    const auto count = std::ranges::lower_bound(sampled, hash, {}, &ValueCount::value);
    const bool is_sampled = count != sampled.end() && count->value == hash;
    found.push_back({hash, std::string(names.text(i)), is_sampled ? count->rows : 0});
  }
  std::ranges::sort(
      found, [](const Spelled& a, const Spelled& b) { return std::tie(b.rows, a.hash) < std::tie(a.rows, b.hash); });
  return found;
}

}  // namespace

std::vector<std::string> vocabulary_texts(const Transforms& transforms, const CategoryFeature& feature,
                                          const Summary& summary, size_t column) {
  std::vector<std::string> texts(feature.vocabulary.keys.size());
  if (texts.empty()) return texts;
  const std::vector<ValueCount> sampled = count_values(summary.training.sample.column(column));
  const InputRule& rule = transforms.rule(feature.input);
  std::vector<Spelled> spelled =
      feature.part == CellPart::kWhole
          ? spelled_categories(summary.names[column], summary.training.columns[column].distinct, sampled)
          : spelled_numbers(feature.vocabulary, sampled);
  for (Spelled& item : spelled) {
    const uint32_t slot = feature.vocabulary.view().slot(rule.key_of(item.hash));
    if (slot >= kFirstKnownSlot && texts[slot - kFirstKnownSlot].empty())
      texts[slot - kFirstKnownSlot] = std::move(item.text);
  }
  return texts;
}

}  // namespace headrace
