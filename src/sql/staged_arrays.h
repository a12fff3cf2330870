// The arrays that a table's cells become, for DuckDB to read them as headrace does.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "values/cell_converter.h"

namespace headrace::sql {

/// How a column is written. The first rows only suggest a type, so a later cell may call for a wider form.
enum class Form : uint8_t {
  kStored,
  kStoredWithoutZone,  ///< DuckDB keeps nanoseconds only in times that have no zone.
  kNull,
  kBoolean,
  kInteger,
  kLongInteger,
  kDateNumber,  ///< Such as 20260131, which is learned from as a time.
  kFloat,
  kDate,
  kTimestamp,
  kNanoseconds,
  kText,
};

[[nodiscard]] Form form_of(ColumnType type);
/// The narrowest form, from `form` on, that holds these cells. `kept` has them as the file does, if the form needs
/// that.
[[nodiscard]] Form widened(Form form, std::span<const double> numbers, const arrow::Array* kept);

[[nodiscard]] std::shared_ptr<arrow::Array> number_array(Form form, std::span<const double> numbers,
                                                         const arrow::Array* texts);
/// For Form::kDateNumber.
[[nodiscard]] std::shared_ptr<arrow::Array> date_number_array(const arrow::Array& texts);
[[nodiscard]] std::shared_ptr<arrow::Array> text_array(const arrow::Array& cells, const NullWords& nulls,
                                                       NullWordSet value_words);
/// For the stored forms. Durations become seconds, and decimals of over 38 digits become doubles.
[[nodiscard]] std::shared_ptr<arrow::Array> stored_array(Form form, const std::shared_ptr<arrow::Array>& cells);

}  // namespace headrace::sql
