// Kernels that several learners use. A kernel is called once for each index, in any order or all at once.
#pragma once

#include "data/features.h"
#include "gpu/numbers.h"
#include "headrace/options.h"

namespace headrace {

/// Where a run of weights gets its values from: a feature, a cross, or the constant 1.
struct Origin {
  enum class Kind : uint8_t { kOne, kFactor, kCross };

  Kind kind = Kind::kOne;
  Cross cross;  ///< A factor is its left side.

  [[nodiscard]] static Origin of(CellKind kind, size_t index) {
    return {Kind::kFactor, {{kind, static_cast<uint32_t>(index)}}};
  }
  [[nodiscard]] static Origin of(const Cross& cross) { return {Kind::kCross, cross}; }

  /// Calls `visit(slot, value)`.
  template <class Visit>
  HEADRACE_ANYWHERE void for_each_value(const Features& rows, size_t row, Visit visit) const {
    switch (kind) {
      case Kind::kOne: visit(0U, 1.0F); break;
      case Kind::kFactor: rows.for_each_value(cross.left, row, visit); break;
      case Kind::kCross: rows.for_each_value(cross, row, visit); break;
    }
  }
};

/// For each row: its weighted loss, and that loss's derivative by each margin. The two matrices may be the same.
struct Differentiate {
  Task task;
  Features rows;
  Matrix margins;
  Matrix derivatives;
  float* losses;
  bool is_second = false;
  const LossScale* scale = nullptr;

  HEADRACE_ANYWHERE void operator()(uint32_t row) const {
    const float weight = rows.weights[row];
    const float label = rows.labels[row];
    const float factor = scale != nullptr ? weight * scale->factor : weight;
    const auto write = [&](size_t output, float probability, float wanted) {
      derivatives.set(row, output, factor * (is_second ? probability * (1 - probability) : probability - wanted));
    };
    const float margin = margins.get(row, task == Task::kMulticlass ? static_cast<size_t>(label) : 0);
    if (task == Task::kRegression) {
      losses[row] = weight * (margin - label) * (margin - label) / 2;
      derivatives.set(row, 0, is_second ? factor : factor * (margin - label));
    } else if (task == Task::kBinary) {
      const float small = std::exp(-std::abs(margin));
      losses[row] = weight * (std::log1p(small) + (margin > 0 ? margin : 0) - margin * label);
      write(0, (margin < 0 ? small : 1) / (1 + small), label);
    } else {
      float largest = margin;
      for (size_t k = 0; k < margins.columns; ++k) largest = std::fmax(largest, margins.get(row, k));
      float sum = 0;
      for (size_t k = 0; k < margins.columns; ++k) sum += std::exp(margins.get(row, k) - largest);
      losses[row] = weight * (std::log(sum) + (largest - margin));
      for (size_t k = 0; k < margins.columns; ++k)
        write(k, std::exp(margins.get(row, k) - largest) / sum, static_cast<float>(k) == label ? 1 : 0);
    }
  }
};

/// For each number.
struct AddInto {
  const float* terms;
  double* totals;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { totals[i] += terms[i]; }
};

struct Fill {
  float* out;
  float value;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { out[i] = value; }
};

}  // namespace headrace
