// Turns sampled or made-up values into features.
#pragma once

#include <functional>
#include <vector>
#include "data/batch.h"
#include "prep/transforms.h"
#include "scan/dataset.h"

namespace headrace {

/// Returns an input's values, as RowSample holds them. It is not called for words and lists, which are left empty.
using InputValues = std::function<std::vector<double>(size_t input)>;

[[nodiscard]] Batch batch_of_values(const Schema& inputs, size_t rows, const InputValues& cells_of);

/// Writes the features of `out.rows` rows, of which there may be at most kMaxBlockRows.
void bind_values(const Transforms& transforms, const InputValues& cells_of, const Features& out);

/// Returns an input's values in the sample of training rows. They are all missing if the table lacks that column.
[[nodiscard]] std::vector<double> sampled_values(const Dataset& dataset, const Column& input);

/// Writes the features of the first `out.rows` rows of the summary's sample.
void bind_sample(const Dataset& dataset, const Transforms& transforms, const Features& out);

}  // namespace headrace
