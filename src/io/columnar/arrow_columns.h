// Arrow's types, as our columns.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "values/layout.h"

namespace headrace {

/// One column for each field, with structs flattened to `outer.inner`.
[[nodiscard]] std::vector<FileColumn> columns_of(const arrow::Schema& schema);
[[nodiscard]] std::shared_ptr<arrow::DataType> type_at(const arrow::Schema& schema, const FileColumn& column);

/// Whether it is the struct in which Spark ML stores a vector, dense or sparse.
[[nodiscard]] bool is_spark_vector(const arrow::DataType& type);

/// Whether Parquet has no type for it, or none that other programs read: a duration, or a decimal of over 38 digits.
[[nodiscard]] bool is_unportable(const arrow::DataType& type);
/// Whether it is such a type or a dictionary of views, or holds one.
[[nodiscard]] bool has_unportable_type(const arrow::DataType& type);

/// Whether it is a categorical of numbers that have no order.
[[nodiscard]] bool declares_categories(const arrow::DataType& type);

}  // namespace headrace
