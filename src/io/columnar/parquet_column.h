// Decodes flat Parquet columns directly from their pages, and estimates the memory that a column chunk needs.
#pragma once

#include <parquet/metadata.h>
#include <parquet/types.h>

#include <memory>

#include "io/source/source.h"
#include "kernels/kernels.h"
#include "values/cell_converter.h"

namespace headrace {

/// Working space that the column decoders of one reader share.
struct DecodeScratch {
  const Kernels& kernels;
  std::vector<int16_t> levels;
  std::vector<int32_t> indices;
  std::vector<uint64_t> values;
};

/// Decodes a flat column of plain numbers or text straight from its pages into cells. A dictionary's entries are
/// converted once, which spares most of the hashing, and no Arrow array is made.
class ColumnDecoder {
 public:
  virtual ~ColumnDecoder() = default;
  virtual void append(size_t rows, BatchColumn& out) = 0;

  /// Whether a ColumnDecoder can decode this column, whose Arrow type is `type`, as `plan` asks.
  [[nodiscard]] static bool supports(const parquet::ColumnDescriptor& column, const arrow::DataType& type,
                                     const ColumnPlan& plan);
  /// Opens a decoder that starts `skip` rows into the chunk, without reading the data of the pages before.
  [[nodiscard]] static std::unique_ptr<ColumnDecoder> open(const SourceFile& file,
                                                           const parquet::ColumnDescriptor& column,
                                                           const parquet::ColumnChunkMetaData& chunk, uint64_t skip,
                                                           const CellConverter& converter, DecodeScratch& scratch);
};

/// Returns the file offset at which a column chunk starts.
[[nodiscard]] int64_t first_page(const parquet::ColumnChunkMetaData& chunk);
/// Throws if a page of the chunk does not match its checksum.
void verify_pages(const SourceFile& file, const parquet::ColumnDescriptor& column,
                  const parquet::ColumnChunkMetaData& chunk);
/// Estimates the size of a column chunk's dictionary after decompression.
[[nodiscard]] uint64_t dictionary_bytes(const parquet::ColumnChunkMetaData& chunk);
/// Estimates from its metadata the most memory that reading a column chunk page by page takes.
[[nodiscard]] uint64_t decoding_bytes(const SourceFile& file, const parquet::ColumnChunkMetaData& chunk);

}  // namespace headrace
