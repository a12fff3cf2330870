#include "job/drift_sample.h"

#include <numeric>

#include "kernels/kernels.h"

namespace headrace {
namespace {

uint64_t priority_of(const BatchPlace& place, size_t row) {
  return mix64(combine(place.file, place.partition) + place.first_row + row);
}

double sampled_cell(const BatchColumn& column, size_t row) {
  if (column.kind == CellKind::kNumber) return column.numbers[row];
  if (column.kind == CellKind::kSparse) return sampled_length(column.offsets[row + 1] - column.offsets[row]);
  return column.hashes[row] == kMissingCategory ? kMissingNumber : column.hashes[row];
}

uint64_t sample_bytes(size_t columns) {
  constexpr size_t kWordsToOrderARow = 16;
  return sample_rows(columns) * (2 * columns + kWordsToOrderARow) * sizeof(double);
}

}  // namespace

ColumnRequest DriftSample::columns(const ModelSpec& model) {
  ColumnRequest request{.wanted = model.transforms.inputs};
  const Column& period = model.profile.periods.column;
  if (period.name.empty() || find_column(model.transforms.inputs, period.name)) return request;
  request.want_if_present(period);
  request.unused = {period.name};
  return request;
}

DriftSample::DriftSample(Context& context, const FileTable& table, const Model& model, uint64_t max_priority)
    : table_(table),
      model_(model),
      max_priority_(max_priority),
      memory_(context.budget().reserve(sample_bytes(table.schema().size()), "checking for drift")),
      sample_(sample_rows(table.schema().size()), table.schema().size() + 1) {}

uint64_t DriftSample::sufficient_priority() const {
  // The number of rows is only an estimate.
  constexpr uint64_t kSpareSamples = 8;
  uint64_t rows = 0;
  for (const TableFile& file : table_.files()) rows += file.is_derived ? 0 : file.likely_rows;
  return UINT64_MAX / std::max<uint64_t>(rows / kSpareSamples / sample_rows(table_.schema().size()), 1);
}

std::vector<uint32_t> DriftSample::candidates(const BatchPlace& place, size_t rows) const {
  std::unique_lock lock(mutex_);
  const uint64_t max_priority = std::min(max_priority_, sample_.max_priority());
  lock.unlock();
  std::vector<uint32_t> found;
  for (uint32_t row = 0; row < rows; ++row) {
    if (priority_of(place, row) < max_priority && (place.marks.empty() || place.marks[row] != Mark::kOut))
      found.push_back(row);
  }
  return found;
}

void DriftSample::add(const BatchPlace& place, const Batch& batch, std::span<const uint32_t> rows,
                      const std::function<double(size_t)>& prediction_of) {
  const std::vector<size_t>& indices = table_.files()[place.file].columns->indices;
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint64_t priority = priority_of(place, rows[i]);
    // A task that was broken off starts again.
    if (!priorities_.insert(priority).second) continue;
    const ptrdiff_t slot = sample_.offer(priority);
    if (slot < 0) continue;
    for (size_t c = 0; c < indices.size(); ++c) sample_.set(slot, indices[c], sampled_cell(batch.columns[c], rows[i]));
    sample_.set(slot, table_.schema().size(), prediction_of(i));
  }
  priorities_.erase(priorities_.upper_bound(sample_.max_priority()), priorities_.end());
}

RowOutput DriftSample::sampling() {
  const auto make_sampler = [this](const TableFile& file) {
    const Schema& schema = file.columns->schema;
    const auto predictor = std::make_shared<Predictor>(vector_kernels(), model_, schema, ExtraOutputs());
    return [this, &schema, predictor](const Batch& batch, const BatchPlace& place, RowOutput::Arrays& /*unused*/) {
      const std::vector<uint32_t> rows = candidates(place, batch.rows);
      if (rows.empty()) return;
      Batch chosen(schema);
      chosen.rows = rows.size();
      for (size_t c = 0; c < schema.size(); ++c) {
        for (const uint32_t row : rows) chosen.columns[c].append(batch.columns[c], row, 1);
      }
      const Predictions predictions = predictor->predict(chosen);
      add(place, batch, rows, [&](size_t i) { return profiled_prediction(model_.target, predictions, i); });
    };
  };
  return {.stage = "sampling", .extender_bytes = Predictor::bytes(model_, {}), .make_extender = make_sampler};
}

void DriftSample::merge(const RowSample& other) {
  std::vector<size_t> columns(table_.schema().size() + 1);
  std::iota(columns.begin(), columns.end(), 0);
  const std::scoped_lock lock(mutex_);
  sample_.merge(other, columns);
}

Drift DriftSample::finish() {
  sample_.finish();
  NewRows rows{table_.schema(), sample_, sample_.column(table_.schema().size())};
  for (const TableFile& file : table_.files()) {
    for (const Column& input : model_.transforms.inputs) {
      // A LIBSVM or VW file has only the lists that its rows use.
      if (input.type != ColumnType::kList && !find_column(file.columns->schema, input.name))
        rows.absent.try_emplace(input.name, file.name);
    }
  }
  return find_drift(model_.profile, rows);
}

}  // namespace headrace
