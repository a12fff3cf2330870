// Converts a block to and from its stored form: a row count and a column count, a 16-byte header for each column, then
// each column's cells, padded to 8 bytes. Stored cells are read in place, without a copy.
#pragma once

#include "base/archive.h"
#include "kernels/kernels.h"

namespace headrace {

/// Returns the size of a column's cells, without padding or sparse values.
[[nodiscard]] size_t cell_bytes(Encoding encoding, size_t rows);

/// Serialises `block`, whose numbers must be doubles, into `out`. Each column gets the smallest lossless encoding.
void pack_block(const Kernels& kernels, const Block& block, Bytes& out);

/// Points `block` into `bytes`, which must be aligned to 8. Throws Corrupt if they are not a block.
void unpack_block(ByteView bytes, Block& block);

}  // namespace headrace
