// A block's stored form: a row and column count, a 16-byte header for each column, then the columns' cells, each
// padded to 8 bytes. Stored cells are used in place.
#pragma once

#include "base/archive.h"
#include "kernels/kernels.h"

namespace headrace {

/// Of a column, without padding or sparse values.
[[nodiscard]] size_t cell_bytes(Encoding encoding, size_t rows);

/// Replaces `out` with `block`, whose numbers are doubles, giving each column the smallest encoding that loses nothing.
void pack_block(const Kernels& kernels, const Block& block, Bytes& out);

/// Points `block` into `bytes`, which must be aligned to 8. Throws Corrupt if they are not a block.
void unpack_block(ByteView bytes, Block& block);

}  // namespace headrace
