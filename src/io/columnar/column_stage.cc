#include "io/columnar/column_stage.h"

#include "kernels/block_codec.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

void append_cells(const Kernels& kernels, ColumnView cells, size_t first, size_t count, BatchColumn& out) {
  if (cells.encoding == Encoding::kMissing) {
    out.append_missing(count);
  } else if (out.kind == CellKind::kNumber) {
    cells.data = static_cast<const std::byte*>(cells.data) + cell_bytes(cells.encoding, first);
    out.numbers.resize(out.numbers.size() + count);
    kernels.widen(cells, count, &out.numbers[out.numbers.size() - count]);
  } else if (out.kind == CellKind::kCategory) {
    out.hashes.insert(out.hashes.end(), cells.words() + first, cells.words() + first + count);
  } else {
    for (size_t row = first; row < first + count; ++row) {
      out.values.insert(out.values.end(), cells.sparse(row).begin(), cells.sparse(row).end());
      out.end_cell();
    }
  }
}

}  // namespace

ColumnStage::ColumnStage(const ReadJob& job, uint64_t rows)
    : job_(job),
      rows_(rows),
      piece_rows_(std::min(batch_rows(job.layout.width), kMaxBlockRows)),
      scratch_(job.context) {}

ColumnStage::~ColumnStage() {
  for (SlabPool::Slab& slab : slabs_) job_.slabs->give_back(std::move(slab));
}

void ColumnStage::add_group(std::vector<size_t> indices, const Batch& whole, const Decoder& decode) {
  Group& group = groups_.emplace_back(std::move(indices));
  Batch piece({});
  for (const size_t c : group.indices)
    piece.columns.push_back({.kind = whole.columns[c].kind, .names = ValueNames(whole.columns[c].names.limit())});
  for (uint64_t first = 0; first < rows_; first += piece.rows) {
    piece.clear();
    decode(std::min(piece_rows_ - first % piece_rows_, rows_ - first), piece);
    for (BatchColumn& column : piece.columns) job_.canonicalise_numbers(column);
    piece.view(0, piece.rows, block_);
    pack_block(vector_kernels(), block_, packed_);
    const std::byte* kept = try_keep(packed_);
    group.pieces.push_back({first, first + piece.rows, kept, kept != nullptr ? 0 : scratch_.append(packed_),
                            packed_.size(), piece.sparse_values(0, piece.rows) * sizeof(SparseValue)});
    job_.context.check_cancelled();
  }
  for (BatchColumn& column : piece.columns) group.names.push_back(std::move(column.names));
}

const std::byte* ColumnStage::try_keep(ByteView bytes) {
  if (job_.slabs == nullptr || bytes.size() > SlabPool::kSlabBytes) return nullptr;
  if (slabs_.empty() || used_bytes_ + bytes.size() > SlabPool::kSlabBytes) {
    // A slab in use cannot be taken back, so it leaves room for what long rows and the job's other parts may yet need.
    std::optional<SlabPool::Slab> slab =
        job_.slabs->try_take(job_.layout.long_row_bytes + job_.context.budget().limit() / 8);
    if (!slab) return nullptr;
    slabs_.push_back(std::move(*slab));
    used_bytes_ = 0;
  }
  std::byte* place = slabs_.back().bytes.data() + used_bytes_;
  std::ranges::copy(bytes, place);
  used_bytes_ += bytes.size();
  return place;
}

ColumnStage::Extent ColumnStage::extent_at(uint64_t first) const {
  Extent extent{.rows = piece_rows_};
  for (const Group& group : groups_) {
    const Piece& piece = group.piece_at(first);
    extent.rows = std::min<uint64_t>(extent.rows, piece.end_row - first);
    extent.sparse_bytes += piece.sparse_bytes;
  }
  return extent;
}

void ColumnStage::read(uint64_t first, size_t count, Batch& batch) {
  for (const Group& group : groups_) {
    const Piece& piece = group.piece_at(first);
    const size_t offset = first - piece.first_row;
    if (piece.in_memory == nullptr) {
      packed_.resize(std::max(packed_.size(), piece.size));
      scratch_.read(piece.address, std::span(packed_).first(piece.size));
    }
    unpack_block({piece.in_memory != nullptr ? piece.in_memory : packed_.data(), piece.size}, block_);
    for (size_t i = 0; i < group.indices.size(); ++i)
      append_cells(vector_kernels(), block_.columns.at(i), offset, count, batch.columns[group.indices[i]]);
  }
}

void ColumnStage::merge_names_into(Batch& batch) const {
  for (const Group& group : groups_) {
    for (size_t i = 0; i < group.indices.size(); ++i) batch.columns[group.indices[i]].names.merge(group.names[i]);
  }
}

}  // namespace headrace
