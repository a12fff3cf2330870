// Turns blocks into features on a GPU, as Binder does on the CPU.
#pragma once

#include "data/features.h"
#include "prep/cell_transforms.h"

namespace headrace {

/// The header of one column of a block on a GPU. Such a block is a header for each needed column, followed by those
/// columns' cells in their stored encoding.
struct SentColumn {
  double base;
  uint32_t cells;        ///< The offset of the cells, in bytes from the block's start.
  uint32_t values;       ///< The offset of a sparse column's values.
  uint32_t first_value;  ///< How many values the block's earlier columns have.
  Encoding encoding;
};

/// Says which rows of one block go into a window, and where.
struct BlockOrder {
  const std::byte* block;
  const uint16_t* rows;    ///< The rows to take, or null for all.
  const uint32_t* starts;  ///< Where each run of rows starts in the window, as in Placement.
  SparseValue* values;
  uint32_t count;
};

/// The recipe for one feature, or for the labels and weights.
struct BindStep {
  enum class Kind : uint8_t { kNumber, kCategory, kSparse, kLabels };
  static constexpr uint32_t kNoColumn = UINT32_MAX;

  Kind kind = Kind::kNumber;
  uint32_t column = kNoColumn;
  uint32_t out = 0;  ///< The first output column, among the features of this kind.
  NumberScale scale;
  bool flags_missing = false;
  CellPart part = CellPart::kWhole;
  uint32_t slots = 0;
  VocabularyView vocabulary{};
  InputRuleView rule{};
  const std::pair<float, float>* scales = nullptr;
};

/// The GPU's form of LabelBinding and LabelCoder.
struct LabelRule {
  uint32_t weight_column = BindStep::kNoColumn;
  double weight_unit = 1;
  uint32_t exposure_column = BindStep::kNoColumn;
  float exposure_power = 1;
  const std::pair<double, float>* classes = nullptr;  ///< Sorted by key. Null for a regression.
  uint32_t class_count = 0;
  const float* class_weights = nullptr;
  double mean = 0;
  double scale = 1;

  [[nodiscard]] HEADRACE_ANYWHERE float code(double key) const {
    if (classes == nullptr) return static_cast<float>(std::clamp((key - mean) / scale, -1e30, 1e30));
    uint32_t low = 0;
    for (uint32_t high = class_count; high - low > 1;) {
      const uint32_t middle = (low + high) / 2;
      if (classes[middle].first <= key) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return classes[low].first == key ? classes[low].second : NAN;
  }
};

/// The kernel that fills a window. It has one index for each combination of block, step and row.
struct Bind {
  const BlockOrder* orders;
  const BindStep* steps;
  uint32_t step_count;
  uint32_t max_rows;  ///< The largest `count` among the orders.
  uint32_t granule;
  LabelRule labels;
  Features out;

  HEADRACE_ANYWHERE void operator()(uint32_t index) const {
    const uint32_t taken = index % max_rows;
    const BlockOrder& order = orders[index / max_rows / step_count];
    if (taken >= order.count) return;
    const BindStep& step = steps[index / max_rows % step_count];
    const uint32_t row = order.rows != nullptr ? order.rows[taken] : taken;
    const size_t to = order.starts[taken / granule] + taken % granule;
    const Cell cell(order.block, step.column, row);
    switch (step.kind) {
      case BindStep::Kind::kNumber:
        bind_number(step, step.rule.without_stand_in(cell.number()), out.dense_column(step.out) + to);
        break;
      case BindStep::Kind::kCategory: out.slot_column(step.out)[to] = slot_of(step, cell); break;
      case BindStep::Kind::kSparse: out.sparse_column(step.out)[to] = bind_values(step, cell, order.values); break;
      case BindStep::Kind::kLabels: bind_labels(step, cell, to); break;
    }
  }

 private:
  struct Cell {
    HEADRACE_ANYWHERE Cell(const std::byte* start, uint32_t index, uint32_t row_number)
        : block(start),
          column(index == BindStep::kNoColumn ? SentColumn{} : reinterpret_cast<const SentColumn*>(start)[index]),
          row(row_number) {}

    template <class Code>
    [[nodiscard]] HEADRACE_ANYWHERE Code stored(uint32_t ahead = 0) const {
      return reinterpret_cast<const Code*>(block + column.cells)[row + ahead];
    }
    template <class Code>
    [[nodiscard]] HEADRACE_ANYWHERE double coded() const {
      return stored<Code>() == std::numeric_limits<Code>::max() ? NAN : column.base + stored<Code>();
    }
    [[nodiscard]] HEADRACE_ANYWHERE double number() const {
      switch (column.encoding) {
        case Encoding::kByte: return coded<uint8_t>();
        case Encoding::kShort: return coded<uint16_t>();
        case Encoding::kInt: return coded<int32_t>();
        case Encoding::kFloat: return stored<float>();
        case Encoding::kDouble: return stored<double>();
        default: return NAN;
      }
    }
    [[nodiscard]] HEADRACE_ANYWHERE uint32_t hash() const {
      return column.encoding == Encoding::kHash ? stored<uint32_t>() : uint32_t{kMissingCategory};
    }

    const std::byte* block;
    SentColumn column;
    uint32_t row;
  };

  HEADRACE_ANYWHERE void bind_number(const BindStep& step, double number, float* to) const {
    const bool is_missing = std::isnan(number);
    const float value = step.scale.clipped(number);
    *to = is_missing ? 0 : value - step.scale.shift;
    if (step.scale.knee != 0) {
      to += out.stride;
      *to = is_missing ? 0 : step.scale.log_scaled(value);
    }
    if (step.flags_missing) to[out.stride] = is_missing ? 1 : 0;
  }

  HEADRACE_ANYWHERE static uint32_t slot_of(const BindStep& step, const Cell& cell) {
    if (is_calendar(step.part)) return calendar_slot(step.rule.without_stand_in(cell.number()), step.part);
    const uint32_t hash = step.part == CellPart::kWhole ? step.rule.set_apart(cell.hash()) : code_hash(cell.number());
    return step.vocabulary.size == 0 ? hashed_slot(hash, step.slots, step.vocabulary.ignored_bits)
                                     : step.vocabulary.slot(hash);
  }

  /// A cell's values go where they would if all rows were taken, so no row waits for another.
  HEADRACE_ANYWHERE static SparseCell bind_values(const BindStep& step, const Cell& cell, SparseValue* values) {
    if (cell.column.encoding != Encoding::kSparse) return {};
    const auto* stored = reinterpret_cast<const SparseValue*>(cell.block + cell.column.values);
    SparseValue* first = values + cell.column.first_value + cell.stored<uint32_t>();
    size_t count = 0;
    for (uint32_t i = cell.stored<uint32_t>(); i < cell.stored<uint32_t>(1); ++i) {
      if (SparseValue item = stored[i]; place_value(item, step.slots, step.vocabulary, step.scales))
        first[count++] = item;
    }
    return {first, count};
  }

  HEADRACE_ANYWHERE void bind_labels(const BindStep& step, const Cell& target, size_t to) const {
    const Cell weight(target.block, labels.weight_column, target.row);
    float factor =
        labels.weight_column == BindStep::kNoColumn ? 1 : static_cast<float>(weight.number() * labels.weight_unit);
    if (step.column != BindStep::kNoColumn) {
      const float label = labels.code(target.hash() != kMissingCategory ? target.hash() : target.number());
      if (labels.class_weights != nullptr) factor *= labels.class_weights[static_cast<size_t>(label)];
      out.labels[to] = label;
      if (labels.exposure_column != BindStep::kNoColumn) {
        const auto exposure = static_cast<float>(Cell(target.block, labels.exposure_column, target.row).number());
        out.labels[to] = label / exposure;
        factor *= std::pow(exposure, labels.exposure_power);
      }
    }
    out.weights[to] = factor;
  }
};

}  // namespace headrace
