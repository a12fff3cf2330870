#include "io/columnar/parquet_rows.h"

#include <parquet/schema.h>

#include <array>
#include <cstring>

namespace headrace {
namespace {

constexpr std::byte kEndOfCells{0xff};

template <class Type>
constexpr bool kHasOwnSize = std::is_same_v<Type, parquet::ByteArrayType>;
template <class Type>
constexpr bool kHasColumnsSize = std::is_same_v<Type, parquet::FLBAType>;

void append_raw(Bytes& row, const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  row.insert(row.end(), first, first + size);
}

template <class Type>
class TypedLeafReader final : public LeafReader {
  using Value = typename Type::c_type;

 public:
  explicit TypedLeafReader(const std::shared_ptr<parquet::ColumnReader>& reader)
      : reader_(std::static_pointer_cast<parquet::TypedColumnReader<Type>>(reader)), column_(*reader_->descr()) {}

  void append_cells(Bytes& row) override {
    expect_intact(has_cell(), "a column has fewer values than the file has rows");
    if (column_.max_repetition_level() == 0) return append_cell(row);
    do {
      row.push_back(static_cast<std::byte>(repetitions_[cell_]));
      append_cell(row);
    } while (has_cell() && repetitions_[cell_] > 0);
    row.push_back(kEndOfCells);
  }

  void append_bare_value(Bytes& row) override {
    expect_intact(has_cell() && definitions_[cell_] == column_.max_definition_level(), "a value is missing");
    ++cell_;
    append_value(values_[value_++], row);
  }

 private:
  static constexpr size_t kCellsAtOnce = 128;

  bool has_cell() {
    if (cell_ < cells_) return true;
    int64_t values = 0;
    cells_ = reader_->ReadBatch(kCellsAtOnce, definitions_.data(), repetitions_.data(), values_.data(), &values);
    cell_ = 0;
    value_ = 0;
    return cells_ > 0;
  }

  void append_cell(Bytes& row) {
    const int16_t level = definitions_[cell_++];
    row.push_back(static_cast<std::byte>(level));
    if (level < column_.max_definition_level()) return;
    const Value& value = values_[value_++];
    if constexpr (kHasOwnSize<Type>) append_raw(row, &value.len, sizeof(value.len));
    append_value(value, row);
  }

  void append_value(const Value& value, Bytes& row) const {
    if constexpr (kHasOwnSize<Type>) {
      append_raw(row, value.ptr, value.len);
    } else if constexpr (kHasColumnsSize<Type>) {
      append_raw(row, value.ptr, column_.type_length());
    } else {
      append_raw(row, &value, sizeof(value));
    }
  }

  const std::shared_ptr<parquet::TypedColumnReader<Type>> reader_;
  const parquet::ColumnDescriptor& column_;
  std::array<int16_t, kCellsAtOnce> definitions_{};
  std::array<int16_t, kCellsAtOnce> repetitions_{};
  std::array<Value, kCellsAtOnce> values_{};
  size_t cells_ = 0;
  size_t cell_ = 0;
  size_t value_ = 0;
};

template <class Type>
class TypedLeafWriter final : public LeafWriter {
  using Value = typename Type::c_type;

 public:
  explicit TypedLeafWriter(const parquet::ColumnDescriptor& column) : column_(column) {}

  void collect(std::span<const std::byte*> rows) override {
    if (column_.max_repetition_level() == 0) {
      for (const std::byte*& row : rows) row = take_cell(row);
      return;
    }
    for (const std::byte*& row : rows) {
      while (*row != kEndOfCells) {
        repetitions_.push_back(static_cast<int16_t>(*row));
        row = take_cell(row + 1);
      }
      ++row;
    }
  }

  void write(parquet::ColumnWriter& writer) override {
    static_cast<parquet::TypedColumnWriter<Type>&>(writer).WriteBatch(std::ssize(definitions_), definitions_.data(),
                                                                      repetitions_.data(),
                                                                      reinterpret_cast<const Value*>(values_.data()));
    // Long lists may come in one column after another, so none keeps its capacity.
    definitions_ = std::vector<int16_t>();
    repetitions_ = std::vector<int16_t>();
    values_ = std::vector<Slot>();
  }

 private:
  /// A vector of bool has no array of values.
  struct Slot {
    Value value;
  };

  /// Returns the end of the cell.
  const std::byte* take_cell(const std::byte* cell) {
    const auto level = static_cast<int16_t>(*cell++);
    definitions_.push_back(level);
    if (level < column_.max_definition_level()) return cell;
    Value& value = values_.emplace_back().value;
    if constexpr (kHasOwnSize<Type>) {
      std::memcpy(&value.len, cell, sizeof(value.len));
      cell += sizeof(value.len);
      value.ptr = reinterpret_cast<const uint8_t*>(cell);
      return cell + value.len;
    } else if constexpr (kHasColumnsSize<Type>) {
      value.ptr = reinterpret_cast<const uint8_t*>(cell);
      return cell + column_.type_length();
    } else {
      std::memcpy(&value, cell, sizeof(value));
      return cell + sizeof(value);
    }
  }

  const parquet::ColumnDescriptor& column_;
  std::vector<int16_t> definitions_;
  std::vector<int16_t> repetitions_;
  std::vector<Slot> values_;
};

/// Makes the `Typed` class for the column's physical type.
template <class Base, template <class> class Typed>
std::unique_ptr<Base> make_for_column(const parquet::ColumnDescriptor& column, auto&& argument) {
  expect_intact(column.max_definition_level() < static_cast<int16_t>(kEndOfCells), "a column is nested too deeply");
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN: return std::make_unique<Typed<parquet::BooleanType>>(argument);
    case parquet::Type::INT32: return std::make_unique<Typed<parquet::Int32Type>>(argument);
    case parquet::Type::INT64: return std::make_unique<Typed<parquet::Int64Type>>(argument);
    case parquet::Type::INT96: return std::make_unique<Typed<parquet::Int96Type>>(argument);
    case parquet::Type::FLOAT: return std::make_unique<Typed<parquet::FloatType>>(argument);
    case parquet::Type::DOUBLE: return std::make_unique<Typed<parquet::DoubleType>>(argument);
    case parquet::Type::BYTE_ARRAY: return std::make_unique<Typed<parquet::ByteArrayType>>(argument);
    default: return std::make_unique<Typed<parquet::FLBAType>>(argument);
  }
}

}  // namespace

std::unique_ptr<LeafReader> LeafReader::of(const std::shared_ptr<parquet::ColumnReader>& reader) {
  return make_for_column<LeafReader, TypedLeafReader>(*reader->descr(), reader);
}

std::unique_ptr<LeafWriter> LeafWriter::of(const parquet::ColumnDescriptor& column) {
  return make_for_column<LeafWriter, TypedLeafWriter>(column, column);
}

}  // namespace headrace
