#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/features.h"
#include "data/schema.h"
#include "headrace/options.h"
#include "prep/cell_transforms.h"
#include "prep/vocabulary.h"

namespace headrace {

/// The form in which a learner wants its features.
enum class FeatureStyle : uint8_t {
  kScaled,   ///< Numbers are standardised and clipped, and long tails get a logarithmic term.
  kRaw,      ///< Numbers as they are, each with a missing flag.
  kNumbers,  ///< Only numbers, not clipped, on a rough scale that `standardise_exactly` refines.
};

/// A column that becomes one to three dense features: its linear term, then any logarithmic term and missing flag.
struct NumberFeature {
  uint32_t input = 0;
  NumberScale scale;
  bool flags_missing = false;

  [[nodiscard]] bool is_log_scaled() const { return scale.knee != 0; }
  [[nodiscard]] size_t width() const { return 1 + (is_log_scaled() ? 1 : 0) + (flags_missing ? 1 : 0); }
  void fields(auto& archive) { archive(input, scale, flags_missing); }
};

/// Returns the slots of a calendar feature: missing, unknown, and then one for each month, weekday or hour.
constexpr uint32_t calendar_slots(CellPart part) {
  if (part == CellPart::kHour) return kFirstKnownSlot + 24;
  return kFirstKnownSlot + (part == CellPart::kMonth ? 12 : 7);
}

/// A column, or a part of its cells, that picks one slot for each row.
struct CategoryFeature {
  uint32_t input = 0;
  CellPart part = CellPart::kWhole;
  uint32_t slots = 0;
  Vocabulary vocabulary;  ///< Empty if the column is hashed.

  [[nodiscard]] bool is_hashed() const { return !is_calendar(part) && vocabulary.empty(); }
  void fields(auto& archive) { archive(input, part, slots, vocabulary); }
};

/// A column that gives each row any number of slots, each with a value.
struct SparseFeature {
  uint32_t input = 0;
  uint32_t slots = 0;
  Vocabulary vocabulary;  ///< Empty if the names are hashed.
  /// For each name in the vocabulary: the origin and the unit of its values.
  std::vector<std::pair<float, float>> scales;

  void fields(auto& archive) { archive(input, slots, vocabulary, scales); }
};

/// The features' names, in the order of FeatureShape. Each is its column's name, with a suffix if the column gives
/// several.
struct FeatureNames {
  std::vector<std::string> dense;
  std::vector<std::string> tables;
  std::vector<std::string> sparse;
};

/// The special values that training found in one input: stand-ins for missing values, and alternative spellings.
struct InputRule {
  std::vector<double> stand_ins;  ///< Numbers that mean "missing", in rising order.
  uint32_t ignored_bits = 0;      ///< kSpellingBits, if the spellings of a category are one value.
  /// The hashes of the spellings that stay separate values, because they were common in training.
  std::vector<uint32_t> kept_spellings;

  [[nodiscard]] InputRuleView view() const {
    return {stand_ins.data(), static_cast<uint32_t>(stand_ins.size()), kept_spellings.data(),
            static_cast<uint32_t>(kept_spellings.size())};
  }
  /// Returns the key under which a vocabulary holds a category's hash.
  [[nodiscard]] uint32_t key_of(uint32_t hash) const { return view().set_apart(hash) | ignored_bits; }
  /// Returns the distinct keys of `hashes`, sorted.
  [[nodiscard]] std::vector<uint32_t> keys_of(std::vector<uint32_t> hashes) const;
  bool operator==(const InputRule&) const = default;
  void fields(auto& archive) { archive(stand_ins, ignored_bits, kept_spellings); }
};

/// The fitted transforms that turn a table's columns into features.
struct Transforms {
  Schema inputs;
  std::vector<NumberFeature> numbers;
  std::vector<CategoryFeature> categories;
  std::vector<SparseFeature> sparse;
  std::vector<Cross> crosses;
  std::map<uint32_t, InputRule> rules;  ///< By input, for the inputs that have a rule.

  [[nodiscard]] FeatureShape shape() const;
  [[nodiscard]] FeatureNames feature_names() const;
  [[nodiscard]] const InputRule& rule(uint32_t input) const;
  /// Returns the slot that a category's hash, or a number's `code_hash`, has in a table.
  [[nodiscard]] uint32_t slot_of(const CategoryFeature& feature, uint32_t hash) const;
  /// Returns whether the numbers have the features that a learner of this style counts on.
  [[nodiscard]] bool has_style(FeatureStyle style) const;
  /// Throws Corrupt unless every index and size is consistent, as it is after fitting.
  void validate() const;
  void fields(auto& archive) { archive(inputs, numbers, categories, sparse, crosses, rules); }
};

/// The input that each feature comes from, in the order of FeatureShape.
struct FeatureSources {
  explicit FeatureSources(const Transforms& transforms);

  [[nodiscard]] uint32_t of(const Factor& factor) const;

  std::vector<uint32_t> dense;
  std::vector<uint32_t> tables;
  std::vector<uint32_t> sparse;
};

/// The dense features and the tables that come from one input.
struct InputFeatures {
  std::vector<uint32_t> dense;
  std::vector<uint32_t> tables;
};

[[nodiscard]] std::vector<InputFeatures> features_by_input(const Transforms& transforms);

/// Returns, for each dense feature, 1 if a margin may only rise with it, -1 if it may only fall, and otherwise 0. The
/// result is empty if there are no constraints.
[[nodiscard]] std::vector<int8_t> dense_directions(const Transforms& transforms, const Monotone& monotone);

}  // namespace headrace
