#pragma once

#include "prep/summary.h"

namespace headrace {

enum class LabelOrder : uint8_t { kUnknown, kOrdered, kUnordered };

/// Whether the sampled rows of neighbouring labels are more alike, in some `features`, than those of any two labels.
[[nodiscard]] LabelOrder label_order(const Schema& schema, const TrainingSummary& summary, size_t target,
                                     std::span<const size_t> features);

}  // namespace headrace
