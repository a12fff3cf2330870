#pragma once

#include "data/features.h"
#include "data/outputs.h"

namespace headrace {

/// Where a factorisation machine's weights lie, and how they give a margin.
///
/// Each output has a machine of its own: a slot for the bias, for each dense feature, and for each value of each table
/// and sparse feature. A slot holds a weight, and then its factors. Those of the bias stay zero.
class FmLayout {
 public:
  static constexpr uint32_t kMaxFactors = 256;

  /// A feature, and the slots of its values.
  struct Field {
    Factor source;
    size_t first_slot = 0;  ///< Within one output's slots.
    size_t slots = 0;
  };

  FmLayout(const FeatureShape& shape, size_t outputs, size_t factors);

  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  [[nodiscard]] size_t outputs() const { return outputs_; }
  [[nodiscard]] size_t factors() const { return factors_; }
  /// The floats in a slot.
  [[nodiscard]] size_t width() const { return 1 + factors_; }
  [[nodiscard]] size_t slots() const { return outputs_ * output_slots_; }
  [[nodiscard]] size_t size() const { return slots() * width(); }
  [[nodiscard]] size_t bias_slot(size_t output) const { return output * output_slots_; }
  [[nodiscard]] size_t first_slot(const Field& field, size_t output) const {
    return bias_slot(output) + field.first_slot;
  }

  /// Returns one row's margin for one output. Sets `sums` to each factor's sum over the row's features.
  [[nodiscard]] float margin(const float* weights, const Features& rows, size_t row, size_t output, float* sums) const;

 private:
  size_t outputs_;
  size_t factors_;
  size_t output_slots_ = 1;
  std::vector<Field> fields_;
};

}  // namespace headrace
