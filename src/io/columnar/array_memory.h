// Measures and limits the memory that Arrow arrays hold.
#pragma once

#include <arrow/array.h>

namespace headrace {

/// Estimates the size of the array with its dictionaries expanded. Each value counts for at least eight bytes.
[[nodiscard]] uint64_t expanded_bytes(const arrow::Array& array);

/// Concatenates `arrays` into a copy that keeps no record batch and no large dictionary alive.
[[nodiscard]] std::shared_ptr<arrow::Array> compact_copy(arrow::ArrayVector arrays);

/// Estimates the memory that a batch takes in a Parquet writer, which may expand dictionaries.
[[nodiscard]] uint64_t written_bytes(const arrow::RecordBatch& batch);

}  // namespace headrace
