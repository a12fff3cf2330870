#pragma once

#include "prep/summary.h"
#include "prep/transforms.h"

namespace headrace {

/// The text of each key of a feature's vocabulary, as most training rows spell it, or "" where that is not known.
/// `column` is the feature's place in the summary.
[[nodiscard]] std::vector<std::string> vocabulary_texts(const Transforms& transforms, const CategoryFeature& feature,
                                                        const Summary& summary, size_t column);

}  // namespace headrace
