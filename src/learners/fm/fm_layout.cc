#include "learners/fm/fm_layout.h"

#include <array>
#include <numeric>

namespace headrace {

FmLayout::FmLayout(const FeatureShape& shape, size_t outputs, size_t factors) : outputs_(outputs), factors_(factors) {
  const auto add = [&](CellKind kind, size_t index, size_t slots) {
    fields_.push_back({{kind, static_cast<uint32_t>(index)}, output_slots_, slots});
    output_slots_ += slots;
  };
  for (size_t c = 0; c < shape.dense; ++c) add(CellKind::kNumber, c, 1);
  for (size_t t = 0; t < shape.tables.size(); ++t) add(CellKind::kCategory, t, shape.tables[t]);
  for (size_t s = 0; s < shape.sparse.size(); ++s) add(CellKind::kSparse, s, shape.sparse[s]);
}

// Each feature meets the sum of those before it, so every pair counts once, in time that is linear in the features.
float FmLayout::margin(const float* weights, const Features& rows, size_t row, size_t output, float* sums) const {
  std::array<float, kMaxFactors> pairs;
  std::fill_n(pairs.begin(), factors_, 0.0F);
  std::fill_n(sums, factors_, 0.0F);
  float margin = weights[bias_slot(output) * width()];
  for (const Field& field : fields_) {
    const float* table = weights + first_slot(field, output) * width();
    rows.for_each_value(field.source, row, [&](size_t slot, float value) {
      const float* own = table + slot * width();
      margin += own[0] * value;
      for (size_t f = 0; f < factors_; ++f) {
        const float term = own[1 + f] * value;
        pairs[f] += term * sums[f];
        sums[f] += term;
      }
    });
  }
  return std::accumulate(pairs.data(), pairs.data() + factors_, margin);
}

}  // namespace headrace
