#include "serve/batching/packed_rows.h"

namespace headrace {
namespace {

/// Calls `visit` with the bytes of each array that holds cells.
void for_each_array(const Batch& batch, auto visit) {
  for (const BatchColumn& column : batch.columns) {
    switch (column.kind) {
      case CellKind::kNumber: visit(std::as_bytes(std::span(column.numbers))); break;
      case CellKind::kCategory: visit(std::as_bytes(std::span(column.hashes))); break;
      case CellKind::kSparse:
        visit(std::as_bytes(std::span(column.offsets).subspan(1)));
        visit(std::as_bytes(std::span(column.values)));
        break;
    }
  }
}

void append_items(ByteView& packed, size_t count, auto& items) {
  const size_t bytes = count * sizeof(items[0]);
  items.resize(items.size() + count);
  if (count > 0) std::memcpy(items.data() + items.size() - count, packed.data(), bytes);
  packed = packed.subspan(bytes);
}

}  // namespace

Bytes pack_rows(const Batch& batch) {
  const auto rows = static_cast<uint32_t>(batch.rows);
  size_t size = sizeof(rows);
  for_each_array(batch, [&](ByteView cells) { size += cells.size(); });
  Bytes packed(size);
  std::memcpy(packed.data(), &rows, sizeof(rows));
  std::byte* next = packed.data() + sizeof(rows);
  for_each_array(batch, [&](ByteView cells) { next = std::ranges::copy(cells, next).out; });
  return packed;
}

size_t packed_row_count(ByteView packed) {
  return detail::load<uint32_t>(reinterpret_cast<const char*>(packed.data()));
}

void append_packed(ByteView packed, Batch& batch) {
  const size_t rows = packed_row_count(packed);
  packed = packed.subspan(sizeof(uint32_t));
  for (BatchColumn& column : batch.columns) {
    if (column.kind == CellKind::kNumber) append_items(packed, rows, column.numbers);
    if (column.kind == CellKind::kCategory) append_items(packed, rows, column.hashes);
    if (column.kind != CellKind::kSparse) continue;
    const uint32_t start = column.offsets.back();
    append_items(packed, rows, column.offsets);
    for (uint32_t& offset : std::span(column.offsets).last(rows)) offset += start;
    append_items(packed, column.offsets.back() - start, column.values);
  }
  batch.rows += rows;
}

}  // namespace headrace
