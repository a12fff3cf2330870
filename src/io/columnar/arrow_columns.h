// Maps an Arrow schema to FileColumns, and classifies Arrow's types.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "io/layout.h"

namespace headrace {

/// Returns one column for each field, with structs flattened to `outer.inner`.
[[nodiscard]] std::vector<FileColumn> columns_of(const arrow::Schema& schema);
[[nodiscard]] std::shared_ptr<arrow::DataType> type_at(const arrow::Schema& schema, const FileColumn& column);

/// Whether `type` is the struct in which Spark ML stores a dense or sparse vector.
[[nodiscard]] bool is_spark_vector(const arrow::DataType& type);

/// Whether Parquet lacks a form of `type` that other programs read: a duration, or a decimal of over 38 digits.
[[nodiscard]] bool is_unportable(const arrow::DataType& type);
/// Whether `type` is or contains an unportable type or a dictionary of string views.
[[nodiscard]] bool has_unportable_type(const arrow::DataType& type);

/// Whether `type` is an unordered dictionary of numbers.
[[nodiscard]] bool declares_categories(const arrow::DataType& type);

}  // namespace headrace
