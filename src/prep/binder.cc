#include "prep/binder.h"

namespace headrace {
namespace {

template <class Cell>
void place(const Kernels& kernels, const Cell* cells, size_t count, const Placement& placement, Cell* column) {
  size_t run = 0;
  if (placement.granule == kGranule) {
    run = count / kGranule;
    kernels.scatter(cells, run, placement.starts.data(), column);
  } else if (placement.granule == 1) {
    for (; run < count; ++run) column[placement.starts[run]] = cells[run];
  }
  for (size_t first = run * placement.granule; first < count; first += placement.granule) {
    std::copy_n(cells + first, std::min(placement.granule, count - first), column + placement.starts[run++]);
  }
}

}  // namespace

Binder::Binder(const Kernels& kernels, const Transforms& transforms, const Schema& schema, const LabelBinding& labels)
    : kernels_(kernels),
      transforms_(transforms),
      class_weights_(labels.class_weights),
      weight_unit_(labels.weight_unit),
      access_(kernels) {
  for (const Column& input : transforms.inputs) inputs_.push_back(find_column(schema, input.name));
  if (!labels.weight.empty()) weight_ = find_column(schema, labels.weight);
  if (!labels.group.empty()) group_ = find_column(schema, labels.group);
  if (labels.target != nullptr && labels.target->is_supervised()) {
    target_ = find_column(schema, labels.target->column.name);
    coder_.emplace(*labels.target, schema[target_.value()].type);
  }
}

void Binder::bind(const Block& block, RowList rows, const Placement& placement, const Features& out,
                  SparseValue* values) {
  bind_numbers(block, rows, placement, out);
  bind_categories(block, rows, placement, out);
  bind_sparse(block, rows, placement, out, values);
  bind_labels(block, rows, placement, out);
  if (group_) bind_group(block, rows, placement, out);
  kernels_.finish_scatter();
}

void Binder::bind_numbers(const Block& block, RowList rows, const Placement& placement, const Features& out) {
  size_t dense = 0;
  for (const NumberFeature& feature : transforms_.numbers) {
    float* tamed = feature.is_tamed() ? floats_[1].data() : nullptr;
    float* missing = feature.flags_missing ? floats_[2].data() : nullptr;
    kernels_.standardise(access_.numbers(column(block, inputs_[feature.input]), block.rows, rows), rows.size(),
                         feature.scale, floats_[0].data(), tamed, missing);
    for (const float* term : {floats_[0].data(), tamed, missing}) {
      if (term != nullptr) place(kernels_, term, rows.size(), placement, out.dense_column(dense++));
    }
  }
}

void Binder::bind_categories(const Block& block, RowList rows, const Placement& placement, const Features& out) {
  for (size_t i = 0; i < transforms_.categories.size(); ++i) {
    const CategoryFeature& feature = transforms_.categories[i];
    const ColumnView cells = column(block, inputs_[feature.input]);
    if (feature.part != CalendarPart::kNone) {
      const double* times = access_.numbers(cells, block.rows, rows);
      for (size_t r = 0; r < rows.size(); ++r) slots_[r] = calendar_slot(times[r], feature.part);
    } else if (feature.is_hashed()) {
      kernels_.hashed_slots(access_.hashes(cells, block.rows, rows), rows.size(), feature.slots, slots_.data());
    } else {
      kernels_.exact_slots(access_.hashes(cells, block.rows, rows), rows.size(), feature.vocabulary.view(),
                           slots_.data());
    }
    place(kernels_, slots_.data(), rows.size(), placement, out.slot_column(i));
  }
}

void Binder::bind_sparse(const Block& block, RowList rows, const Placement& placement, const Features& out,
                         SparseValue* values) {
  for (size_t i = 0; i < transforms_.sparse.size(); ++i) {
    const SparseFeature& feature = transforms_.sparse[i];
    const VocabularyView vocabulary = feature.vocabulary.view();
    const ColumnView cells = column(block, inputs_[feature.input]);
    for (size_t r = 0; r < rows.size(); ++r) {
      const SparseValue* first = values;
      for (SparseValue item : cells.sparse(rows[r])) {
        if (place_value(item, feature.slots, vocabulary, feature.scales.data())) *values++ = item;
      }
      out.sparse_column(i)[placement.starts[r / placement.granule] + r % placement.granule] = {first, values};
    }
  }
}

void Binder::bind_labels(const Block& block, RowList rows, const Placement& placement, const Features& out) {
  float* terms = floats_[0].data();
  if (weight_) {
    const double* weights = access_.numbers(column(block, weight_), block.rows, rows);
    std::transform(weights, weights + rows.size(), terms,
                   [&](double w) { return static_cast<float>(w * weight_unit_); });
  } else {
    std::fill_n(terms, rows.size(), 1.0F);
  }
  if (coder_) {
    float* labels = floats_[1].data();
    std::array<double, kMaxBlockRows> taken;
    coder_->code(take_rows(access_.keys(column(block, target_), block.rows), block.rows, rows, taken.data()),
                 rows.size(), labels);
    place(kernels_, labels, rows.size(), placement, out.labels);
    for (size_t r = 0; r < rows.size() && !class_weights_.empty(); ++r)
      terms[r] *= class_weights_[static_cast<size_t>(labels[r])];
  }
  place(kernels_, terms, rows.size(), placement, out.weights);
}

void Binder::bind_group(const Block& block, RowList rows, const Placement& placement, const Features& out) {
  const double* keys = access_.keys(column(block, group_), block.rows);
  for (size_t half = 0; half < 2; ++half) {
    for (size_t r = 0; r < rows.size(); ++r)
      slots_[r] = static_cast<uint32_t>(
          std::bit_cast<uint64_t>(std::isnan(keys[rows[r]]) ? kMissingNumber : keys[rows[r]]) >> (32 * half));
    place(kernels_, slots_.data(), rows.size(), placement, out.slot_column(transforms_.categories.size() + half));
  }
}

}  // namespace headrace
