// A request's decoded rows as one run of bytes, which is both what is queued and the response cache's key.
#pragma once

#include "base/archive.h"
#include "data/batch.h"

namespace headrace {

[[nodiscard]] Bytes pack_rows(const Batch& batch);
/// Appends rows that `pack_rows` made from a batch with the same columns.
void append_packed(ByteView packed, Batch& batch);
[[nodiscard]] size_t packed_row_count(ByteView packed);

/// Calls `visit(column, cells)` with the bytes of each column's numbers or hashes or, if it is sparse, of the index at
/// which each row's values end.
void for_each_packed_column(ByteView packed, const Schema& schema, const auto& visit) {
  const size_t rows = packed_row_count(packed);
  packed = packed.subspan(sizeof(uint32_t));
  for (size_t c = 0; c < schema.size() && rows > 0; ++c) {
    const CellKind kind = kind_of(schema[c].type);
    const ByteView cells = packed.first(rows * (kind == CellKind::kNumber ? sizeof(double) : sizeof(uint32_t)));
    visit(c, cells);
    const size_t values = kind == CellKind::kSparse ? deserialise<uint32_t>(cells.last(sizeof(uint32_t))) : 0;
    packed = packed.subspan(cells.size() + values * sizeof(SparseValue));
  }
}

}  // namespace headrace
