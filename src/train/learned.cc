#include "train/learned.h"

#include "base/archive.h"
#include "learners/linear/linear_layout.h"
#include "learners/mlp/mlp_layout.h"

namespace headrace {

void shift_margins(Learned& learned, const FeatureShape& shape, std::span<const float> shifts) {
  for (size_t k = 0; k < shifts.size(); ++k) {
    if (learned.kind == ModelKind::kTrees) learned.forest.base[k] += shifts[k];
    if (learned.kind == ModelKind::kLinear) learned.weights[k * (learned.weights.size() / shifts.size())] += shifts[k];
    if (learned.kind == ModelKind::kMlp)
      learned.weights[MlpLayout(shape, shifts.size(), learned.sizes).layers().back().biases() + k] += shifts[k];
  }
}

void validate(const Learned& learned, const FeatureShape& shape, size_t outputs) {
  const auto expect = [](bool condition) { expect_intact(condition, "its weights do not match its transforms"); };
  const std::vector<uint32_t>& sizes = learned.sizes;
  const auto are_at_most = [&](uint32_t most) {
    return std::ranges::all_of(sizes, [&](uint32_t size) { return size > 0 && size <= most; });
  };
  switch (learned.kind) {
    case ModelKind::kLinear:
      expect(sizes.empty() && learned.weights.size() == LinearLayout(shape, outputs).size());
      break;
    case ModelKind::kTrees:
      expect(sizes.empty() && shape.crosses.empty() && TreeInputs(shape).width() < 1U << 24 &&
             std::ranges::all_of(shape.tables, [](uint32_t slots) { return slots < 1U << 24; }));
      learned.forest.validate(TreeInputs(shape), outputs);
      break;
    case ModelKind::kMlp:
      expect(sizes.size() >= 2 && sizes.size() <= kMaxLayers && are_at_most(kMaxLayerWidth));
      expect(learned.weights.size() == MlpLayout(shape, outputs, sizes).size());
      break;
    default:
      expect(sizes.size() == 1 && are_at_most(kMaxClusters) && shape.dense > 0 &&
             learned.weights.size() == sizes[0] * shape.dense);
  }
}

}  // namespace headrace
