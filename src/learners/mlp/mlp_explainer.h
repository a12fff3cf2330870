#pragma once

#include <memory>
#include "learners/mlp/mlp_layout.h"
#include "model/model.h"

namespace headrace {

/// Explains a network by DeepLIFT's rescale rule (Shrikumar et al., 2017), against a row whose numbers are at their
/// means and whose embeddings are zero. The contributions add up exactly, and approximate the Shapley values. `weights`
/// must outlive the result.
[[nodiscard]] std::unique_ptr<Explainer> make_mlp_explainer(const MlpLayout& layout, const float* weights,
                                                            const Transforms& transforms);
[[nodiscard]] uint64_t mlp_explainer_bytes(const MlpLayout& layout);

}  // namespace headrace
