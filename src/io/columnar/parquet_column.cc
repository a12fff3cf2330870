#include "io/columnar/parquet_column.h"

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/stl_allocator.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include "io/arrow_status.h"

namespace headrace {
namespace {

constexpr size_t kRun = 4096;

template <class T>
using PoolAllocator = arrow::stl::allocator<T>;

size_t read_ahead(const SourceFile& file) { return std::min(file.read_size(), kMiB); }

/// Feeds a column chunk's bytes to Parquet's page reader. The bytes that it returns are valid until the next call.
class PageStream final : public arrow::io::InputStream {
 public:
  PageStream(const SourceFile& file, const parquet::ColumnChunkMetaData& chunk)
      : file_(file),
        position_(first_page(chunk)),
        end_(position_ + chunk.total_compressed_size()),
        buffer_(PoolAllocator<std::byte>(file.memory().page_pool())) {}

  /// Announces that the next read is of a skipped page, so that no bytes need be fetched.
  void expect_skip() { skipping_ = true; }

  arrow::Result<std::string_view> Peek(int64_t size) override {
    return for_arrow<arrow::Result<std::string_view>>([&] { return fetch(std::min<uint64_t>(size, bytes_left())); });
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    return for_arrow<arrow::Result<std::shared_ptr<arrow::Buffer>>>([&] {
      const std::string_view bytes = std::exchange(skipping_, false) ? std::string_view() : fetch(size);
      position_ += size;
      return std::make_shared<arrow::Buffer>(bytes);
    });
  }
  arrow::Result<int64_t> Read(int64_t /*size*/, void* /*out*/) override {
    return arrow::Status::Invalid("pages are not copied");
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(position_); }

 private:
  /// Returns the bytes from the current position to the chunk's end, with some slack for peeking at a page header.
  [[nodiscard]] uint64_t bytes_left() const { return end_ + 128 - std::min(position_, end_); }

  std::string_view fetch(uint64_t size) {
    size = std::min(size, file_.source().size() - std::min(position_, file_.source().size()));
    if (position_ + size > start_ + filled_) {
      const size_t kept = start_ + filled_ - std::min(position_, start_ + filled_);
      if (kept > 0) std::memmove(buffer_.data(), &buffer_[filled_ - kept], kept);
      const size_t wanted = std::max(size, std::min(size + read_ahead(file_), bytes_left()));
      if (buffer_.size() < wanted) {
        buffer_.reserve(wanted);
        buffer_.resize(wanted);
      }
      start_ = position_;
      filled_ = kept + file_.read(start_ + kept, std::span(buffer_).subspan(kept, wanted - kept));
    }
    return {reinterpret_cast<const char*>(buffer_.data()) + (position_ - start_),
            std::min(size, start_ + filled_ - position_)};
  }

  const SourceFile& file_;
  uint64_t position_;
  uint64_t end_;
  uint64_t start_ = 0;
  size_t filled_ = 0;
  std::vector<std::byte, PoolAllocator<std::byte>> buffer_;
  bool skipping_ = false;
};

template <class Type>
class TypedColumnDecoder final : public ColumnDecoder {
  static constexpr bool kIsText = std::is_same_v<Type, parquet::ByteArrayType>;
  using Value = typename Type::c_type;
  using Cell = std::conditional_t<kIsText, uint32_t, double>;
  using Entry = std::conditional_t<kIsText, uint32_t, Value>;  ///< A dictionary entry, kept narrow to save memory.

 public:
  TypedColumnDecoder(const SourceFile& file, const parquet::ColumnDescriptor& column,
                     const parquet::ColumnChunkMetaData& chunk, uint64_t skip, const CellConverter& converter,
                     DecodeScratch& scratch)
      : column_(column),
        converter_(converter),
        scratch_(scratch),
        skip_(skip),
        dictionary_(PoolAllocator<Entry>(file.memory().page_pool())) {
    scratch.levels.resize(kRun);
    scratch.indices.resize(kRun);
    scratch.values.resize(2 * kRun);
    const auto stream = std::make_shared<PageStream>(file, chunk);
    parquet::ReaderProperties properties(file.memory().page_pool());
    properties.set_page_checksum_verification(true);
    pages_ = parquet::PageReader::Open(stream, chunk.num_values(), chunk.compression(), properties, column);
    if (skip == 0) return;
    pages_->set_data_page_filter([this, stream](const parquet::DataPageStats& page) {
      if (skip_ == 0 || std::cmp_greater(page.num_values, skip_)) return false;
      skip_ -= page.num_values;
      stream->expect_skip();
      return true;
    });
  }

  void append(size_t rows, BatchColumn& out) override {
    Cells<Cell>& cells = cells_of(out);
    const size_t start = cells.size();
    for (size_t done = 0; done < rows;) {
      if (page_rows_ == 0) next_page(out.names);
      const size_t count = std::min({skip_ > 0 ? skip_ : kRun, rows - done, page_rows_, kRun});
      cells.resize(start + done + count);
      decode(count, &cells[start + done], out.names);
      page_rows_ -= count;
      if (skip_ > 0) {
        skip_ -= count;
      } else {
        done += count;
      }
    }
    // Each partition starts with no names, though the dictionary may have been read for an earlier one.
    if (kIsText && out.names.limit() > 0 && out.names.size() < dictionary_names_.size())
      out.names.merge(dictionary_names_);
  }

 private:
  static Cells<Cell>& cells_of(BatchColumn& out) {
    if constexpr (kIsText) {
      return out.hashes;
    } else {
      return out.numbers;
    }
  }

  template <class Out>
  void decode_values(parquet::TypedDecoder<Type>& decoder, size_t count, Out* out, ValueNames& names) {
    auto* values =
        std::is_same_v<Out, Value> ? reinterpret_cast<Value*>(out) : reinterpret_cast<Value*>(scratch_.values.data());
    expect_intact(std::cmp_equal(decoder.Decode(values, static_cast<int>(count)), count), "a page is cut short");
    for (size_t i = 0; !std::is_same_v<Out, Value> && i < count; ++i) {
      if constexpr (kIsText) {
        out[i] = converter_.category({reinterpret_cast<const char*>(values[i].ptr), values[i].len}, names);
      } else {
        out[i] = static_cast<Out>(values[i]);
      }
    }
  }

  void decode(size_t rows, Cell* cells, ValueNames& names) {
    const int16_t* levels = scratch_.levels.data();
    size_t present = rows;
    if (column_.max_definition_level() > 0) {
      expect_intact(std::cmp_equal(levels_.Decode(static_cast<int>(rows), scratch_.levels.data()), rows),
                    "a page is cut short");
      int16_t sum = 0;
      for (size_t i = 0; i < rows; ++i) sum = static_cast<int16_t>(sum + levels[i]);
      present = sum;
    }
    if (present > 0 && !coded_) decode_values(*values_, present, cells, names);
    if (present > 0 && coded_) {
      const auto* indices = reinterpret_cast<const uint32_t*>(scratch_.indices.data());
      expect_intact(
          std::cmp_equal(indices_->DecodeIndices(static_cast<int>(present), scratch_.indices.data()), present),
          "a page is cut short");
      // An index that is negative or too large sets the sign bit of `faults`. This loop vectorises.
      const auto last = static_cast<uint32_t>(dictionary_.size() - 1);
      uint32_t faults = last;
      for (size_t i = 0; i < present; ++i) faults |= indices[i] | (last - indices[i]);
      expect_intact(faults >> 31 == 0, "a page points outside its dictionary");
      const Entry* dictionary = dictionary_.data();
#pragma GCC unroll 8
      for (size_t i = 0; i < present; ++i) cells[i] = static_cast<Cell>(dictionary[indices[i]]);
    }
    if (present == rows) return;
    if constexpr (kIsText) {
      scratch_.kernels.spread_hashes(levels, rows, present, cells);
    } else {
      scratch_.kernels.spread_numbers(levels, rows, present, cells);
    }
  }

  void next_page(ValueNames& names) {
    while (page_rows_ == 0) {
      page_ = pages_->NextPage();
      expect_intact(page_ != nullptr, "a column has fewer values than the file has rows");
      if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
        read_dictionary(static_cast<const parquet::DictionaryPage&>(*page_), names);
      } else {
        start_data(static_cast<const parquet::DataPage&>(*page_));
      }
    }
  }

  void read_dictionary(const parquet::DictionaryPage& page, ValueNames& names) {
    expect_intact(page.num_values() >= 0 && page.num_values() <= page.size(), "a dictionary is cut short");
    const auto decoder = parquet::MakeTypedDecoder<Type>(parquet::Encoding::PLAIN, &column_);
    decoder->SetData(page.num_values(), page.data(), page.size());
    dictionary_.resize(page.num_values());
    dictionary_names_ = ValueNames(names.limit());
    for (size_t first = 0; first < dictionary_.size(); first += kRun) {
      decode_values(*decoder, std::min(kRun, dictionary_.size() - first), &dictionary_[first], dictionary_names_);
    }
    names.merge(dictionary_names_);
  }

  void start_data(const parquet::DataPage& page) {
    const int16_t max_level = column_.max_definition_level();
    int64_t level_bytes = 0;
    if (page.type() == parquet::PageType::DATA_PAGE_V2) {
      const auto& second = static_cast<const parquet::DataPageV2&>(page);
      level_bytes = int64_t{second.repetition_levels_byte_length()} + second.definition_levels_byte_length();
      expect_intact(level_bytes <= page.size(), "a page is cut short");
      if (max_level > 0)
        levels_.SetDataV2(second.definition_levels_byte_length(), max_level, page.num_values(),
                          page.data() + second.repetition_levels_byte_length());
    } else if (max_level > 0) {
      level_bytes = levels_.SetData(static_cast<const parquet::DataPageV1&>(page).definition_level_encoding(),
                                    max_level, page.num_values(), page.data(), page.size());
    }
    coded_ =
        page.encoding() == parquet::Encoding::RLE_DICTIONARY || page.encoding() == parquet::Encoding::PLAIN_DICTIONARY;
    if (coded_ && !indices_) indices_ = parquet::MakeDictDecoder<Type>(&column_);
    if (!coded_) values_ = parquet::MakeTypedDecoder<Type>(page.encoding(), &column_);
    parquet::Decoder& decoder = coded_ ? static_cast<parquet::Decoder&>(*indices_) : *values_;
    decoder.SetData(page.num_values(), page.data() + level_bytes, static_cast<int>(page.size() - level_bytes));
    page_rows_ = page.num_values();
  }

  const parquet::ColumnDescriptor& column_;
  const CellConverter converter_;
  DecodeScratch& scratch_;
  uint64_t skip_;
  std::unique_ptr<parquet::PageReader> pages_;
  std::shared_ptr<parquet::Page> page_;
  size_t page_rows_ = 0;
  bool coded_ = false;
  parquet::LevelDecoder levels_;
  std::unique_ptr<parquet::DictDecoder<Type>> indices_;
  std::unique_ptr<parquet::TypedDecoder<Type>> values_;
  std::vector<Entry, PoolAllocator<Entry>> dictionary_;
  ValueNames dictionary_names_;
};

}  // namespace

int64_t first_page(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  return dictionary > 0 && dictionary < chunk.data_page_offset() ? dictionary : chunk.data_page_offset();
}

void verify_pages(const SourceFile& file, const parquet::ColumnDescriptor& column,
                  const parquet::ColumnChunkMetaData& chunk) {
  expect_intact(first_page(chunk) >= 0 && chunk.total_compressed_size() >= 0, "a column is out of bounds");
  parquet::ReaderProperties properties(file.memory().page_pool());
  properties.set_page_checksum_verification(true);
  // A checksum covers the stored bytes, so they need not be decompressed.
  const auto pages = parquet::PageReader::Open(std::make_shared<PageStream>(file, chunk), chunk.num_values(),
                                               arrow::Compression::UNCOMPRESSED, properties, column);
  while (pages->NextPage()) file.check_cancelled();
}

bool ColumnDecoder::supports(const parquet::ColumnDescriptor& column, const arrow::DataType& type,
                             const ColumnPlan& plan) {
  const CellKind kind = kind_of(plan.target.type);
  if (column.max_repetition_level() > 0 || column.max_definition_level() > 1) return false;
  const arrow::Type::type id = type.id();
  if (column.physical_type() == parquet::Type::BYTE_ARRAY)
    return kind == CellKind::kCategory && !arrow::is_decimal(id) && !arrow::is_nested(id);
  const bool is_plain_number = arrow::is_signed_integer(id) || id == arrow::Type::UINT8 || id == arrow::Type::UINT16 ||
                               id == arrow::Type::FLOAT || id == arrow::Type::DOUBLE;
  return kind == CellKind::kNumber && plan.target.type != ColumnType::kTime && is_plain_number;
}

std::unique_ptr<ColumnDecoder> ColumnDecoder::open(const SourceFile& file, const parquet::ColumnDescriptor& column,
                                                   const parquet::ColumnChunkMetaData& chunk, uint64_t skip,
                                                   const CellConverter& converter, DecodeScratch& scratch) {
  expect_intact(first_page(chunk) >= 0 && chunk.total_compressed_size() >= 0, "a column is out of bounds");
  const auto make = [&]<class Type>(Type) {
    return std::make_unique<TypedColumnDecoder<Type>>(file, column, chunk, skip, converter, scratch);
  };
  switch (column.physical_type()) {
    case parquet::Type::INT32: return make(parquet::Int32Type());
    case parquet::Type::INT64: return make(parquet::Int64Type());
    case parquet::Type::FLOAT: return make(parquet::FloatType());
    case parquet::Type::DOUBLE: return make(parquet::DoubleType());
    default: return make(parquet::ByteArrayType());
  }
}

uint64_t dictionary_bytes(const parquet::ColumnChunkMetaData& chunk) {
  const auto size = static_cast<double>(std::max<int64_t>(chunk.total_uncompressed_size(), 0));
  const auto stored = static_cast<double>(std::max<int64_t>(chunk.total_compressed_size(), 1));
  const auto stored_dictionary = static_cast<double>(chunk.data_page_offset() - first_page(chunk));
  return static_cast<uint64_t>(
      std::clamp(stored_dictionary * std::max(size / stored, 2.0), 0.0, std::min(size, 0x1p50)));
}

uint64_t decoding_bytes(const SourceFile& file, const parquet::ColumnChunkMetaData& chunk) {
  const auto size = static_cast<double>(std::max<int64_t>(chunk.total_uncompressed_size(), 0));
  const auto stored = static_cast<double>(std::max<int64_t>(chunk.total_compressed_size(), 1));
  double pages = 0;
  for (const parquet::PageEncodingStats& stats : chunk.encoding_stats()) {
    pages += stats.page_type == parquet::PageType::DICTIONARY_PAGE ? 0 : stats.count;
  }
  // If the writer did not count its pages, the chunk may be a single page.
  const double page = std::min(size, 2 * size / std::max(pages, 1.0));
  const auto dictionary = static_cast<double>(dictionary_bytes(chunk));
  const double ahead = std::min(stored, static_cast<double>(2 * read_ahead(file)));
  return static_cast<uint64_t>(std::min(2 * std::max(page, dictionary) + 2 * dictionary + ahead, 0x1p50)) + 8 * kKiB;
}

}  // namespace headrace
