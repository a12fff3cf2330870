// What the release that wrote model format 2 chose by itself. Its checkpoints can only be resumed with the same
// choices.
#pragma once

#include "prep/labels.h"
#include "scan/dataset.h"

namespace headrace::migration {

[[nodiscard]] Task task(const LabelColumn& target);
[[nodiscard]] std::string positive_label(const std::vector<Label>& two_classes);
/// The dataset's rule, with whether rows are split and validated by their position.
[[nodiscard]] SplitRule with_positions(const Dataset& dataset);

}  // namespace headrace::migration
