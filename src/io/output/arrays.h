// Builds Arrow arrays from a function of the row, for the columns of an output.
#pragma once

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include <cmath>
#include <optional>

#include "io/arrow_status.h"

namespace headrace {

/// Builds an array of `rows` rows. `cell(row)` returns an optional, which is empty for a null.
template <class Builder>
std::shared_ptr<arrow::Array> array_from(size_t rows, auto cell) {
  Builder builder;
  check(builder.Reserve(static_cast<int64_t>(rows)));
  for (size_t row = 0; row < rows; ++row) {
    const auto value = cell(row);
    check(value ? builder.Append(*value) : builder.AppendNull());
  }
  return check(builder.Finish());
}

/// Builds a numeric array of `rows` rows. `cell(row)` returns NaN for a null.
template <class Builder = arrow::DoubleBuilder>
std::shared_ptr<arrow::Array> number_array(size_t rows, auto cell) {
  return array_from<Builder>(rows, [&](size_t row) {
    const double value = cell(row);
    return std::isnan(value) ? std::nullopt : std::optional(static_cast<typename Builder::value_type>(value));
  });
}

}  // namespace headrace
