#pragma once

#include <arrow/array.h>

// How much memory the cells of Arrow arrays stand for.
namespace headrace {

/// About what the cells take once each is written out, with a dictionary's entries repeated. A value counts for at
/// least eight bytes.
[[nodiscard]] uint64_t expanded_bytes(const arrow::Array& array);

/// The arrays' cells, one after another, in an array that keeps no record batch and no large dictionary alive.
[[nodiscard]] std::shared_ptr<arrow::Array> compact_copy(arrow::ArrayVector arrays);

/// What a batch takes in a Parquet writer, which may spell out each value of a dictionary.
[[nodiscard]] uint64_t written_bytes(const arrow::RecordBatch& batch);

}  // namespace headrace
