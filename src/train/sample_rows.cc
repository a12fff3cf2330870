#include "train/sample_rows.h"
#include <numeric>
#include "prep/binder.h"

namespace headrace {

Batch batch_of_values(const Schema& inputs, size_t rows, const InputValues& cells_of) {
  Batch batch(inputs);
  batch.rows = rows;
  for (size_t i = 0; i < inputs.size(); ++i) {
    BatchColumn& column = batch.columns[i];
    if (column.kind == CellKind::kSparse) {
      column.append_missing(rows);
      continue;
    }
    std::vector<double> values = cells_of(i);
    values.resize(rows, kMissingNumber);
    for (const double value : values) {
      if (column.kind == CellKind::kNumber) column.numbers.push_back(value);
      if (column.kind == CellKind::kCategory)
        column.hashes.push_back(std::isnan(value) ? kMissingCategory : static_cast<uint32_t>(value));
    }
  }
  return batch;
}

void bind_values(const Transforms& transforms, const InputValues& cells_of, const Features& out) {
  const Batch batch = batch_of_values(transforms.inputs, out.rows, cells_of);
  Block block;
  batch.view(0, out.rows, block);
  std::vector<uint16_t> rows(out.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const uint32_t start = 0;
  Binder(vector_kernels(), transforms, transforms.inputs).bind(block, rows, {kMaxBlockRows, {&start, 1}}, out, nullptr);
}

std::vector<double> sampled_values(const Dataset& dataset, const Column& input) {
  const RowSample& sample = dataset.summary().training.sample;
  const std::optional<size_t> source = find_column(dataset.table().schema(), input.name);
  return source ? sample.column(*source) : std::vector<double>(sample.size(), kMissingNumber);
}

void bind_sample(const Dataset& dataset, const Transforms& transforms, const Features& out) {
  bind_values(transforms, [&](size_t input) { return sampled_values(dataset, transforms.inputs[input]); }, out);
}

}  // namespace headrace
