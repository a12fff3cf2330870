// Converts a table's cells to Arrow arrays for staging, so that DuckDB sees the same values as headrace does.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "values/cell_converter.h"

namespace headrace::sql {

/// The type in which a column is staged. Types are inferred from the first rows, so a later cell may need a wider one.
enum class StagedType : uint8_t {
  kStored,
  kStoredWithoutZone,  ///< DuckDB keeps nanoseconds only in times that have no zone.
  kNull,
  kBoolean,
  kInteger,
  kLongInteger,
  kDateNumber,  ///< A number such as 20260131, which a model treats as a date.
  kFloat,
  kDate,
  kTimestamp,
  kNanoseconds,
  kText,
};

[[nodiscard]] StagedType staged_type_of(ColumnType type);
/// Returns `staged_type`, or the narrowest wider type that can hold these cells. `kept` holds the cells as the file
/// stores them, and is null if the type does not need that.
[[nodiscard]] StagedType widened(StagedType staged_type, std::span<const double> numbers, const arrow::Array* kept);

/// Builds an array from decoded numbers. `texts` supplies the digits that a double cannot hold.
[[nodiscard]] std::shared_ptr<arrow::Array> number_array(StagedType staged_type, std::span<const double> numbers,
                                                         const arrow::Array* texts);
/// Builds the array for StagedType::kDateNumber.
[[nodiscard]] std::shared_ptr<arrow::Array> date_number_array(const arrow::Array& texts);
[[nodiscard]] std::shared_ptr<arrow::Array> text_array(const arrow::Array& cells, const NullWords& nulls,
                                                       NullWordSet value_words);
/// Builds the array for a stored type. Durations become seconds, and decimals of over 38 digits become doubles.
[[nodiscard]] std::shared_ptr<arrow::Array> stored_array(StagedType staged_type,
                                                         const std::shared_ptr<arrow::Array>& cells);

}  // namespace headrace::sql
