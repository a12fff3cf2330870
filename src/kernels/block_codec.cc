#include "kernels/block_codec.h"

#include <array>

namespace headrace {
namespace {

struct ColumnHeader {
  uint32_t encoding;
  uint32_t values;  ///< The number of values, if the column is sparse.
  double base;
};

struct BlockHeader {
  uint32_t rows;
  uint32_t columns;
};

constexpr size_t padded(size_t size) { return (size + 7) / 8 * 8; }

Encoding narrowest(const NumberRange& range, size_t rows) {
  if (range.missing == rows) return Encoding::kMissing;
  if (range.whole && range.max - range.min < UINT8_MAX) return Encoding::kByte;
  if (range.whole && range.max - range.min < UINT16_MAX) return Encoding::kShort;
  if (range.fits_float) return Encoding::kFloat;
  return range.whole && range.max - range.min < INT32_MAX ? Encoding::kInt : Encoding::kDouble;
}

std::byte* extend(Bytes& out, size_t size) {
  out.resize(out.size() + padded(size));
  return out.data() + out.size() - padded(size);
}

void append(Bytes& out, const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  out.insert(out.end(), first, first + size);
  out.resize(padded(out.size()));
}

ColumnHeader pack_column(const Kernels& kernels, const ColumnView& column, size_t rows, Bytes& out) {
  ColumnHeader header{static_cast<uint32_t>(column.encoding), 0, column.base};
  if (column.encoding == Encoding::kSparse) {
    const uint32_t first = column.words()[0];
    header.values = column.words()[rows] - first;
    std::transform(column.words(), column.words() + rows + 1,
                   reinterpret_cast<uint32_t*>(extend(out, cell_bytes(Encoding::kSparse, rows))),
                   [&](uint32_t offset) { return offset - first; });
    append(out, column.values + first, header.values * sizeof(SparseValue));
    return header;
  }
  const auto is_missing = [](uint32_t hash) { return hash == kMissingCategory; };
  if (column.encoding == Encoding::kHash && std::all_of(column.words(), column.words() + rows, is_missing)) return {};
  if (column.encoding == Encoding::kDouble) {
    const auto* numbers = static_cast<const double*>(column.data);
    const NumberRange range = kernels.range(numbers, rows);
    const Encoding encoding = narrowest(range, rows);
    if (encoding == Encoding::kMissing) return {};
    if (encoding != Encoding::kDouble) {
      kernels.narrow(numbers, rows, encoding, range.min, extend(out, cell_bytes(encoding, rows)));
      return {static_cast<uint32_t>(encoding), 0, range.min};
    }
  }
  append(out, column.data, cell_bytes(column.encoding, rows));
  return header;
}

}  // namespace

size_t cell_bytes(Encoding encoding, size_t rows) {
  constexpr std::array<size_t, 8> kWidths{0, 1, 2, 4, 4, 8, 4, 4};
  return kWidths.at(static_cast<size_t>(encoding)) * (rows + (encoding == Encoding::kSparse ? 1 : 0));
}

void pack_block(const Kernels& kernels, const Block& block, Bytes& out) {
  const BlockHeader counts{static_cast<uint32_t>(block.rows), static_cast<uint32_t>(block.columns.size())};
  out.resize(sizeof(counts) + block.columns.size() * sizeof(ColumnHeader));
  std::memcpy(out.data(), &counts, sizeof(counts));
  for (size_t i = 0; i < block.columns.size(); ++i) {
    const ColumnHeader header = pack_column(kernels, block.columns[i], block.rows, out);
    std::memcpy(&out[sizeof(counts) + i * sizeof(header)], &header, sizeof(header));
  }
}

void unpack_block(ByteView bytes, Block& block) {
  ArchiveReader reader(bytes);
  BlockHeader counts{};
  reader(counts.rows, counts.columns);
  expect_intact(counts.rows <= kMaxBlockRows, "a block has too many rows");
  ArchiveReader headers(reader.take(counts.columns * sizeof(ColumnHeader)));
  block.rows = counts.rows;
  block.columns.resize(counts.columns);
  for (ColumnView& column : block.columns) {
    ColumnHeader header{};
    headers(header.encoding, header.values, header.base);
    expect_intact(header.encoding <= static_cast<uint32_t>(Encoding::kSparse), "a column's encoding is unknown");
    const auto encoding = static_cast<Encoding>(header.encoding);
    column = {encoding, header.base, reader.take(padded(cell_bytes(encoding, block.rows))).data()};
    if (encoding != Encoding::kSparse) continue;
    column.values = reinterpret_cast<const SparseValue*>(reader.take(header.values * sizeof(SparseValue)).data());
    const std::span offsets(column.words(), block.rows + 1);
    expect_intact(std::ranges::is_sorted(offsets) && offsets.back() <= header.values, "a cell is out of bounds");
  }
}

}  // namespace headrace
