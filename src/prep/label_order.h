// Tests whether a target's whole numbers are ordered, like ratings, or are unordered codes of classes.
#pragma once

#include "prep/summary.h"

namespace headrace {

enum class LabelOrder : uint8_t { kUnknown, kOrdered, kUnordered };

/// Tests whether the sampled rows of neighbouring labels are more alike in `features` than the rows of any two labels.
[[nodiscard]] LabelOrder label_order(const Schema& schema, const TrainingSummary& summary, size_t target,
                                     std::span<const size_t> features);

}  // namespace headrace
