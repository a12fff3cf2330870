// Joins the transforms of several learners, so that one pass of the Binder gives each its own features.
#pragma once

#include <span>
#include <vector>
#include "prep/transforms.h"

namespace headrace {

/// A run of the numbers and a run of the categories, which are in one style. All sections share the sparse features.
struct FeatureSection {
  FeatureStyle style = FeatureStyle::kScaled;
  uint32_t numbers = 0;
  uint32_t categories = 0;

  void fields(auto& archive) { archive(style, numbers, categories); }
};

/// Appends `section`, which has the same inputs, to `joined`. Its sparse features replace the earlier ones.
void append_section(FeatureStyle style, const Transforms& section, Transforms& joined,
                    std::vector<FeatureSection>& sections);

/// Returns whether there are no sections, or they cover the transforms exactly.
[[nodiscard]] bool sections_fit(const Transforms& transforms, std::span<const FeatureSection> sections);

/// Shows one section of joined transforms as if it were all of them.
class SectionView {
 public:
  /// Throws Corrupt if no section has that style. `joined` must outlive the view.
  SectionView(const Transforms& joined, std::span<const FeatureSection> sections, FeatureStyle style);

  [[nodiscard]] Transforms transforms() const;
  [[nodiscard]] Features of(Features rows) const {
    rows.dense = rows.dense_column(first_dense_);
    rows.slots = rows.slot_column(first_category_);
    return rows;
  }
  /// These two take an item for each dense feature, or for each table, of the joined transforms.
  template <class Item>
  [[nodiscard]] std::vector<Item> dense_of(const std::vector<Item>& items) const {
    return part(items, first_dense_, dense_);
  }
  template <class Item>
  [[nodiscard]] std::vector<Item> tables_of(const std::vector<Item>& items) const {
    return part(items, first_category_, section_.categories);
  }

 private:
  template <class Item>
  [[nodiscard]] static std::vector<Item> part(const std::vector<Item>& items, size_t first, size_t count) {
    const auto some = std::span(items).subspan(first, count);
    return {some.begin(), some.end()};
  }

  const Transforms* joined_;
  FeatureSection section_;
  size_t first_number_ = 0;
  size_t first_category_ = 0;
  size_t first_dense_ = 0;
  size_t dense_ = 0;
};

}  // namespace headrace
