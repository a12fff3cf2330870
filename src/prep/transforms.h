#pragma once

#include <string>
#include <vector>

#include "data/features.h"
#include "data/schema.h"
#include "prep/cell_transforms.h"
#include "prep/vocabulary.h"

namespace headrace {

/// A column that becomes one to three dense features: its linear term, then its tamed term and its missing flag.
struct NumberFeature {
  uint32_t input = 0;
  NumberScale scale;
  bool flags_missing = false;

  [[nodiscard]] bool is_tamed() const { return scale.knee != 0; }
  [[nodiscard]] size_t width() const { return 1 + (is_tamed() ? 1 : 0) + (flags_missing ? 1 : 0); }
  void fields(auto& archive) { archive(input, scale, flags_missing); }
};

/// Missing, unknown, and then one slot for each month, weekday or hour.
constexpr uint32_t calendar_slots(CalendarPart part) {
  return kFirstKnownSlot + (part == CalendarPart::kHour ? 24 : part == CalendarPart::kMonth ? 12 : 7);
}

/// A column, or a part of a time, that picks one slot for each row.
struct CategoryFeature {
  uint32_t input = 0;
  CalendarPart part = CalendarPart::kNone;
  uint32_t slots = 0;
  Vocabulary vocabulary;  ///< Empty if the column is hashed.

  [[nodiscard]] bool is_hashed() const { return part == CalendarPart::kNone && vocabulary.empty(); }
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

/// For each kind of feature, in the order of FeatureShape: its column's name, with a suffix where that gives several.
struct FeatureNames {
  std::vector<std::string> dense;
  std::vector<std::string> tables;
  std::vector<std::string> sparse;
};

/// How raw columns become features.
struct Transforms {
  Schema inputs;
  std::vector<NumberFeature> numbers;
  std::vector<CategoryFeature> categories;
  std::vector<SparseFeature> sparse;
  std::vector<Cross> crosses;

  [[nodiscard]] FeatureShape shape() const;
  [[nodiscard]] FeatureNames feature_names() const;
  /// Throws Corrupt unless every index and size is consistent, as it is after fitting.
  void validate() const;
  void fields(auto& archive) { archive(inputs, numbers, categories, sparse, crosses); }
};

}  // namespace headrace
