#include "prep/sections.h"
#include <algorithm>
#include "base/archive.h"

namespace headrace {

void append_section(FeatureStyle style, const Transforms& section, Transforms& joined,
                    std::vector<FeatureSection>& sections) {
  joined.inputs = section.inputs;
  joined.numbers.insert(joined.numbers.end(), section.numbers.begin(), section.numbers.end());
  joined.categories.insert(joined.categories.end(), section.categories.begin(), section.categories.end());
  joined.sparse = section.sparse;
  joined.rules.insert(section.rules.begin(), section.rules.end());
  sections.push_back(
      {style, static_cast<uint32_t>(section.numbers.size()), static_cast<uint32_t>(section.categories.size())});
}

bool sections_fit(const Transforms& transforms, std::span<const FeatureSection> sections) {
  size_t numbers = 0;
  size_t categories = 0;
  for (const FeatureSection& section : sections) {
    numbers += section.numbers;
    categories += section.categories;
  }
  return sections.empty() || (numbers == transforms.numbers.size() && categories == transforms.categories.size() &&
                              transforms.crosses.empty());
}

SectionView::SectionView(const Transforms& joined, std::span<const FeatureSection> sections, FeatureStyle style)
    : joined_(&joined) {
  const auto own = std::ranges::find(sections, style, &FeatureSection::style);
  expect_intact(own != sections.end(), "it lacks the features of one of its models");
  section_ = *own;
  for (const FeatureSection& earlier : std::span(sections.begin(), own)) {
    first_number_ += earlier.numbers;
    first_category_ += earlier.categories;
  }
  for (size_t n = 0; n < first_number_ + section_.numbers; ++n)
    (n < first_number_ ? first_dense_ : dense_) += joined.numbers[n].width();
}

Transforms SectionView::transforms() const {
  return {.inputs = joined_->inputs,
          .numbers = part(joined_->numbers, first_number_, section_.numbers),
          .categories = tables_of(joined_->categories),
          .sparse = joined_->sparse,
          .rules = joined_->rules};
}

}  // namespace headrace
