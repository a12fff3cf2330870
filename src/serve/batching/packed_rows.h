// A request's decoded rows as one run of bytes, which is both what is queued and the response cache's key.
#pragma once

#include "base/archive.h"
#include "data/batch.h"

namespace headrace {

[[nodiscard]] Bytes pack_rows(const Batch& batch);
/// Appends rows that `pack_rows` made from a batch with the same columns.
void append_packed(ByteView packed, Batch& batch);
[[nodiscard]] size_t packed_row_count(ByteView packed);

}  // namespace headrace
