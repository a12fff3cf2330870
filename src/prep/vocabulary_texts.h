// Recovers the text of the categories in a vocabulary, which itself holds only their hashes.
#pragma once

#include "prep/summary.h"
#include "prep/transforms.h"

namespace headrace {

/// Returns the text of each key of a feature's vocabulary, as most training rows spell it, or "" where that is not
/// known. `column` is the index of the feature's column in the summary.
[[nodiscard]] std::vector<std::string> vocabulary_texts(const Transforms& transforms, const CategoryFeature& feature,
                                                        const Summary& summary, size_t column);

}  // namespace headrace
