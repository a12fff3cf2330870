#include "prep/binder.h"

namespace headrace {
namespace {

/// Returns the `starts` argument for the kernels, which is null unless the rows go in runs of kGranule.
const uint32_t* run_starts(const Placement& placement) {
  return placement.granule == kGranule ? placement.starts.data() : nullptr;
}

/// Returns where a kernel should write the cells of `column`. Kernels cannot place single rows, so those go to `spare`,
/// and `move_from_spare` must follow.
template <class Cell>
Cell* kernel_output(const Placement& placement, Cell* column, Cell* spare) {
  if (placement.granule == 1) return spare;
  return placement.granule == kGranule ? column : column + placement.starts[0];
}

template <class Cell>
void move_from_spare(const Placement& placement, const Cell* spare, size_t count, Cell* column) {
  if (placement.granule != 1) return;
  for (size_t row = 0; row < count; ++row) column[placement.starts[row]] = spare[row];
}

template <class Cell>
void place(const Kernels& kernels, Cell* cells, size_t count, const Placement& placement, Cell* column) {
  if (placement.granule != 1)
    kernels.scatter(cells, count, run_starts(placement), kernel_output(placement, column, cells));
  move_from_spare(placement, cells, count, column);
}

}  // namespace

Binder::Binder(const Kernels& kernels, const Transforms& transforms, const Schema& schema, const LabelBinding& labels)
    : kernels_(kernels),
      transforms_(transforms),
      class_weights_(labels.class_weights),
      weight_unit_(labels.weight_unit),
      access_(kernels) {
  for (const Column& input : transforms.inputs) {
    rules_.push_back(&transforms.rule(static_cast<uint32_t>(rules_.size())));
    // A table gives a model's inputs their exact names, and one that differs in letter case is another column.
    const std::optional<size_t> column = find_column(schema, input.name);
    inputs_.push_back(column && schema[*column].name == input.name ? column : std::nullopt);
  }
  if (!labels.weight.empty()) weight_ = find_column(schema, labels.weight);
  for (const std::string& name : labels.keys) keys_.push_back(find_column(schema, name));
  if (!labels.exposure.empty()) exposure_ = find_column(schema, labels.exposure);
  if (exposure_ && !labels.is_for_scores) exposure_power_ = labels.exposure_power;
  if (labels.target != nullptr && labels.target->is_supervised()) {
    target_ = find_column(schema, labels.target->column.name);
    coder_.emplace(*labels.target, labels.aliases);
  }
}

void Binder::bind(const Block& block, RowList rows, const Placement& placement, const Features& out,
                  SparseValue* values) {
  take_inputs(block, rows);
  bind_numbers(rows.size(), placement, out);
  bind_categories(rows.size(), placement, out);
  bind_sparse(block, rows, placement, out, values);
  bind_labels(block, rows, placement, out);
  for (size_t key = 0; key < keys_.size(); ++key) bind_key(key, block, rows, placement, out);
  kernels_.finish_scatter();
}

// All inputs are gathered first, since ordinary stores would otherwise wait behind the streaming stores of the previous
// column.
void Binder::take_inputs(const Block& block, RowList rows) {
  taken_.resize(inputs_.size());
  if (rows.size() < block.rows) taken_cells_.resize(std::max(taken_cells_.size(), inputs_.size() * block.rows));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    taken_[i] = column(block, inputs_[i]);
    ColumnView& cells = taken_[i];
    if (rows.size() == block.rows || cells.encoding == Encoding::kSparse) continue;
    const auto take = [&]<class Cell>(Cell) {
      cells.data = take_rows(static_cast<const Cell*>(cells.data), block.rows, rows,
                             reinterpret_cast<Cell*>(&taken_cells_[i * block.rows]));
    };
    switch (cells.encoding) {
      case Encoding::kByte: take(uint8_t{}); break;
      case Encoding::kShort: take(uint16_t{}); break;
      case Encoding::kInt:
      case Encoding::kHash: {
        auto* words = reinterpret_cast<uint32_t*>(&taken_cells_[i * block.rows]);
        kernels_.take_words(cells.words(), block.rows, rows, words);
        cells.data = words;
        break;
      }
      case Encoding::kFloat: take(float{}); break;
      case Encoding::kDouble: take(double{}); break;
      default: break;
    }
  }
}

ColumnView Binder::without_stand_ins(uint32_t input, size_t rows) {
  const InputRuleView rule = rules_[input]->view();
  if (rule.stand_in_count == 0) return taken_[input];
  const double* numbers = access_.numbers(taken_[input], rows);
  std::transform(numbers, numbers + rows, numbers_.begin(), [&](double x) { return rule.without_stand_in(x); });
  return {Encoding::kDouble, 0, numbers_.data()};
}

const uint32_t* Binder::hashes_of(const CategoryFeature& feature, size_t rows) {
  const ColumnView& cells = taken_[feature.input];
  if (feature.part != CellPart::kWhole) return access_.code_hashes(access_.numbers(cells, rows), rows);
  const InputRuleView rule = rules_[feature.input]->view();
  const uint32_t* hashes = access_.hashes(cells);
  if (rule.kept_count == 0) return hashes;
  std::transform(hashes, hashes + rows, hashes_.begin(), [&](uint32_t hash) { return rule.set_apart(hash); });
  return hashes_.data();
}

void Binder::bind_numbers(size_t rows, const Placement& placement, const Features& out) {
  enum Term : uint8_t { kStandardised, kLogScaled, kMissingFlag, kTerms };
  size_t dense = 0;
  for (const NumberFeature& feature : transforms_.numbers) {
    const std::array wanted{true, feature.is_log_scaled(), feature.flags_missing};
    std::array<float*, kTerms> columns{};
    std::array<float*, kTerms> outputs{};
    for (size_t t = 0; t < wanted.size(); ++t) {
      if (!wanted[t]) continue;
      columns[t] = out.dense_column(dense++);
      outputs[t] = kernel_output(placement, columns[t], floats_[t].data());
    }
    kernels_.standardise(without_stand_ins(feature.input, rows), rows, feature.scale, run_starts(placement),
                         outputs[kStandardised], outputs[kLogScaled], outputs[kMissingFlag]);
    for (size_t t = 0; t < wanted.size(); ++t) {
      if (wanted[t]) move_from_spare(placement, floats_[t].data(), rows, columns[t]);
    }
  }
}

void Binder::bind_categories(size_t rows, const Placement& placement, const Features& out) {
  for (size_t i = 0; i < transforms_.categories.size(); ++i) {
    const CategoryFeature& feature = transforms_.categories[i];
    if (is_calendar(feature.part) || feature.part == CellPart::kRemainder) {
      const ColumnView cells =
          is_calendar(feature.part) ? without_stand_ins(feature.input, rows) : taken_[feature.input];
      const double* numbers = access_.numbers(cells, rows);
      for (size_t r = 0; r < rows; ++r)
        slots_[r] = is_calendar(feature.part) ? calendar_slot(numbers[r], feature.part)
                                              : remainder_slot(numbers[r], feature.slots);
      place(kernels_, slots_.data(), rows, placement, out.slot_column(i));
      continue;
    }
    const uint32_t* hashes = hashes_of(feature, rows);
    const uint32_t ignored_bits = rules_[feature.input]->ignored_bits;
    uint32_t* slots = kernel_output(placement, out.slot_column(i), slots_.data());
    if (feature.is_hashed()) {
      kernels_.hashed_slots(hashes, rows, feature.slots, ignored_bits, run_starts(placement), slots);
    } else {
      kernels_.exact_slots(hashes, rows, feature.vocabulary.view(ignored_bits), run_starts(placement), slots);
    }
    move_from_spare(placement, slots_.data(), rows, out.slot_column(i));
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
  float* row_weights = floats_[0].data();
  if (weight_) {
    const double* weights = access_.numbers(column(block, weight_), block.rows, rows);
    std::transform(weights, weights + rows.size(), row_weights,
                   [&](double w) { return static_cast<float>(w * weight_unit_); });
  } else {
    std::fill_n(row_weights, rows.size(), 1.0F);
  }
  float* exposures = floats_[2].data();
  if (exposure_) {
    const double* cells = access_.numbers(column(block, exposure_), block.rows, rows);
    std::transform(cells, cells + rows.size(), exposures, [](double cell) { return static_cast<float>(cell); });
  }
  if (coder_) {
    float* labels = floats_[1].data();
    std::array<double, kMaxBlockRows> taken;
    const double* keys = access_.keys(column(block, target_), block.rows);
    coder_->code(take_rows(keys, block.rows, rows, taken.data()), rows.size(), labels);
    // This gives the loss, and so the model, that an offset of log(exposure) on the margin would.
    for (size_t r = 0; exposure_power_ && r < rows.size(); ++r) {
      labels[r] /= exposures[r];
      row_weights[r] *=
          *exposure_power_ == 1 ? exposures[r] : std::pow(exposures[r], static_cast<float>(*exposure_power_));
    }
    place(kernels_, labels, rows.size(), placement, out.labels);
    for (size_t r = 0; r < rows.size() && !class_weights_.empty(); ++r)
      row_weights[r] *= class_weights_[static_cast<size_t>(labels[r])];
  }
  place(kernels_, row_weights, rows.size(), placement, out.weights);
  if (exposure_) place(kernels_, exposures, rows.size(), placement, out.exposures);
}

void Binder::bind_key(size_t index, const Block& block, RowList rows, const Placement& placement, const Features& out) {
  const double* keys = access_.keys(column(block, keys_[index]), block.rows);
  for (size_t half = 0; half < 2; ++half) {
    for (size_t r = 0; r < rows.size(); ++r) {
      // Every NaN gets the same bits, and so does every zero.
      const double key = std::isnan(keys[rows[r]]) ? kMissingNumber : keys[rows[r]] + 0.0;
      slots_[r] = static_cast<uint32_t>(std::bit_cast<uint64_t>(key) >> (32 * half));
    }
    place(kernels_, slots_.data(), rows.size(), placement,
          out.slot_column(transforms_.categories.size() + 2 * index + half));
  }
}

}  // namespace headrace
