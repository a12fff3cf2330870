// Reads one cell of an Arrow array, as a number or as text.
#pragma once

#include <arrow/array.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include <functional>
#include <optional>
#include <string>

#include "io/arrow_types.h"

namespace headrace {

inline int64_t per_second(arrow::TimeUnit::type unit) { return std::array{1, 1000, 1'000'000, 1'000'000'000}.at(unit); }

/// If the array holds numbers or times, calls `use` with a function from a row to its value, and returns the result.
/// Times are in seconds.
template <class Result>
std::optional<Result> with_numbers(const arrow::Array& array, auto use) {
  const arrow::DataType& type = *array.type();
  const auto plain = [&]<class T>(T) {
    return use([values = array.data()->GetValues<T>(1)](int64_t row) { return static_cast<double>(values[row]); });
  };
  // Whole seconds are split off first, so that the same time gives the same number in any unit.
  const auto seconds = [&]<class T>(T, int64_t unit) {
    return use([values = array.data()->GetValues<T>(1), unit](int64_t row) {
      const int64_t whole = values[row] / unit;
      return static_cast<double>(whole) + static_cast<double>(values[row] % unit) / static_cast<double>(unit);
    });
  };
  const auto decimal = [&]<class T>(T) {
    return use([&array, scale = as<arrow::DecimalType>(type).scale()](int64_t row) {
      return T(as<arrow::FixedSizeBinaryArray>(array).GetValue(row)).ToDouble(scale);
    });
  };
  switch (type.id()) {
    case arrow::Type::INT8: return plain(int8_t{});
    case arrow::Type::INT16: return plain(int16_t{});
    case arrow::Type::INT32: return plain(int32_t{});
    case arrow::Type::INT64: return plain(int64_t{});
    case arrow::Type::UINT8: return plain(uint8_t{});
    case arrow::Type::UINT16: return plain(uint16_t{});
    case arrow::Type::UINT32: return plain(uint32_t{});
    case arrow::Type::UINT64: return plain(uint64_t{});
    case arrow::Type::FLOAT: return plain(float{});
    case arrow::Type::DOUBLE: return plain(double{});
    case arrow::Type::DATE32:
      return use([&array](int64_t row) { return as<arrow::Date32Array>(array).Value(row) * 86400.0; });
    case arrow::Type::DATE64: return seconds(int64_t{}, 1000);
    case arrow::Type::TIMESTAMP: return seconds(int64_t{}, per_second(as<arrow::TimestampType>(type).unit()));
    case arrow::Type::DURATION: return seconds(int64_t{}, per_second(as<arrow::DurationType>(type).unit()));
    case arrow::Type::TIME32: return seconds(int32_t{}, per_second(as<arrow::TimeType>(type).unit()));
    case arrow::Type::TIME64: return seconds(int64_t{}, per_second(as<arrow::TimeType>(type).unit()));
    case arrow::Type::DECIMAL32: return decimal(arrow::Decimal32());
    case arrow::Type::DECIMAL64: return decimal(arrow::Decimal64());
    case arrow::Type::DECIMAL128: return decimal(arrow::Decimal128());
    case arrow::Type::DECIMAL256: return decimal(arrow::Decimal256());
    case arrow::Type::HALF_FLOAT:
      return use([&array](int64_t row) {
        return arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>(array).Value(row)).ToDouble();
      });
    default: return std::nullopt;
  }
}

using NumberGetter = std::function<double(int64_t)>;
/// Returns a function from a row to its value, or null unless the array holds numbers or times.
[[nodiscard]] NumberGetter number_getter(const arrow::Array& array);

/// Returns a cell of a string or binary array.
inline std::string_view view_at(const arrow::Array& array, int64_t row) {
  const arrow::Type::type id = array.type_id();
  if (arrow::is_binary_like(id)) return as<arrow::BinaryArray>(array).GetView(row);
  if (arrow::is_large_binary_like(id)) return as<arrow::LargeBinaryArray>(array).GetView(row);
  return id == arrow::Type::FIXED_SIZE_BINARY ? as<arrow::FixedSizeBinaryArray>(array).GetView(row)
                                              : as<arrow::BinaryViewArray>(array).GetView(row);
}

/// Returns a non-null cell as text, without loss. A duration is written in seconds.
[[nodiscard]] std::string text_at(const arrow::Array& array, int64_t row);

}  // namespace headrace
