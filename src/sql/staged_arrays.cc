#include "sql/staged_arrays.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>

#include "io/arrow_status.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/arrow_values.h"
#include "values/parse_time.h"

namespace headrace::sql {
namespace {

using Array = std::shared_ptr<arrow::Array>;

/// Nanoseconds since 1970 fit in 64 bits for this many seconds, either way.
constexpr double kNanosecondRange = 9.2e9;

template <class Builder>
Array from_numbers(Builder builder, std::span<const double> numbers, auto convert) {
  check(builder.Reserve(std::ssize(numbers)));
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (std::isfinite(numbers[row])) {
      builder.UnsafeAppend(convert(numbers[row], row));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  return check(builder.Finish());
}

bool has_zoned_nanoseconds(const arrow::Array& cells) {
  const auto* type = dynamic_cast<const arrow::TimestampType*>(cells.type().get());
  if (type == nullptr || type->unit() != arrow::TimeUnit::NANO || type->timezone().empty()) return false;
  for (int64_t row = 0; row < cells.length(); ++row) {
    if (cells.IsValid(row) && as<arrow::TimestampArray>(cells).Value(row) % 1000 != 0) return true;
  }
  return false;
}

bool spells_nanoseconds(const arrow::Array& texts, std::span<const double> times) {
  if (texts.type_id() != arrow::Type::STRING) return false;
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (std::abs(times[row]) < kNanosecondRange && nanoseconds_of(view_at(texts, row)) % 1000 != 0) return true;
  }
  return false;
}

/// Combines the whole seconds of `time` with the fraction in `text`, since a double cannot hold nanoseconds.
int64_t exact_nanoseconds(double time, const std::string& text) {
  if (std::abs(time) >= kNanosecondRange) {
    throw Error(ErrorKind::kData, "bad_cell",
                formatted("{} is too far from 1970 for a column of times with nanoseconds", quote(text)),
                "Pass it to [--null], or read the column as text with [--types]."_msg);
  }
  const int64_t fraction = nanoseconds_of(text);
  return std::llround(time - static_cast<double>(fraction) / 1e9) * 1'000'000'000 + fraction;
}

Array portable_array(const Array& cells) {
  if (!has_unportable_type(*cells->type())) return cells;
  if (is_unportable(*cells->type())) {
    const NumberGetter number = number_getter(*cells);
    arrow::DoubleBuilder builder;
    for (int64_t row = 0; row < cells->length(); ++row)
      check(cells->IsNull(row) ? builder.AppendNull() : builder.Append(number(row)));
    return check(builder.Finish());
  }
  if (is_dictionary_of_views(*cells->type())) {
    arrow::StringBuilder builder;
    for (int64_t row = 0; row < cells->length(); ++row)
      check(cells->IsNull(row) ? builder.AppendNull() : builder.Append(text_at(*cells, row)));
    return check(builder.Finish());
  }
  if (cells->type_id() == arrow::Type::EXTENSION) return portable_array(as<arrow::ExtensionArray>(*cells).storage());
  if (cells->type_id() == arrow::Type::DICTIONARY) {
    const auto& coded = as<arrow::DictionaryArray>(*cells);
    return check(arrow::DictionaryArray::FromArrays(coded.indices(), portable_array(coded.dictionary())));
  }
  const std::shared_ptr<arrow::ArrayData> data = cells->data()->Copy();
  arrow::FieldVector fields = data->type->fields();
  for (size_t f = 0; f < fields.size(); ++f) {
    data->child_data[f] = portable_array(arrow::MakeArray(data->child_data[f]))->data();
    fields[f] = fields[f]->WithType(data->child_data[f]->type);
  }
  switch (cells->type_id()) {
    case arrow::Type::STRUCT: data->type = arrow::struct_(fields); break;
    case arrow::Type::LIST: data->type = arrow::list(fields[0]); break;
    case arrow::Type::LARGE_LIST: data->type = arrow::large_list(fields[0]); break;
    case arrow::Type::MAP: data->type = std::make_shared<arrow::MapType>(fields[0]); break;
    case arrow::Type::FIXED_SIZE_LIST:
      data->type = arrow::fixed_size_list(fields[0], as<arrow::FixedSizeListType>(*cells->type()).list_size());
      break;
    default: return cells;  // Parquet cannot hold it anyway, and the writer says so.
  }
  return arrow::MakeArray(data);
}

}  // namespace

StagedType staged_type_of(ColumnType type) {
  using enum StagedType;
  return std::array{kNull, kBoolean, kInteger, kFloat, kDate, kText, kText, kText, kText}.at(static_cast<size_t>(type));
}

StagedType widened(StagedType staged_type, std::span<const double> numbers, const arrow::Array* kept) {
  for (const double x : numbers) {
    if (!std::isfinite(x)) continue;
    if (staged_type == StagedType::kBoolean && x != 0 && x != 1) staged_type = StagedType::kInteger;
    if ((staged_type == StagedType::kInteger || staged_type == StagedType::kLongInteger) && x != std::floor(x))
      staged_type = StagedType::kFloat;
    if (staged_type == StagedType::kInteger && std::abs(x) >= 0x1p53) staged_type = StagedType::kLongInteger;
    if (staged_type == StagedType::kLongInteger && std::abs(x) >= 0x1p63) staged_type = StagedType::kText;
    if (staged_type == StagedType::kDate && std::fmod(x, kSecondsInADay) != 0) staged_type = StagedType::kTimestamp;
  }
  if (kept == nullptr) return staged_type;
  if (staged_type == StagedType::kStored && has_zoned_nanoseconds(*kept)) return StagedType::kStoredWithoutZone;
  return staged_type == StagedType::kTimestamp && spells_nanoseconds(*kept, numbers) ? StagedType::kNanoseconds
                                                                                     : staged_type;
}

Array number_array(StagedType staged_type, std::span<const double> numbers, const arrow::Array* texts) {
  switch (staged_type) {
    case StagedType::kBoolean:
      return from_numbers(arrow::BooleanBuilder(), numbers, [](double x, size_t) { return x != 0; });
    case StagedType::kFloat: return from_numbers(arrow::DoubleBuilder(), numbers, [](double x, size_t) { return x; });
    case StagedType::kDate:
      return from_numbers(arrow::Date32Builder(), numbers,
                          [](double x, size_t) { return static_cast<int32_t>(x / kSecondsInADay); });
    case StagedType::kTimestamp:
      return from_numbers(
          arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::MICRO), arrow::system_memory_pool()), numbers,
          [](double x, size_t) {
            return static_cast<int64_t>(std::floor(x)) * 1'000'000 + std::llround((x - std::floor(x)) * 1e6);
          });
    case StagedType::kNanoseconds:
      return from_numbers(
          arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::NANO), arrow::system_memory_pool()), numbers,
          [&](double x, size_t row) { return exact_nanoseconds(x, text_at(*texts, static_cast<int64_t>(row))); });
    default:
      return from_numbers(arrow::Int64Builder(), numbers, [&](double x, size_t row) {
        const auto value = static_cast<int64_t>(x);
        if (std::abs(x) < 0x1p53) return value;
        return parse_as<int64_t>(trim(text_at(*texts, static_cast<int64_t>(row)))).value_or(value);
      });
  }
}

Array text_array(const arrow::Array& cells, const NullWords& nulls, NullWordSet value_words) {
  arrow::StringBuilder builder;
  check(builder.Reserve(cells.length()));
  std::string converted;
  for (int64_t row = 0; row < cells.length(); ++row) {
    std::string_view text;
    if (cells.IsValid(row)) {
      const bool is_string = cells.type_id() == arrow::Type::STRING;
      if (!is_string) converted = text_at(cells, row);
      text = trim(is_string ? view_at(cells, row) : std::string_view(converted));
    }
    const bool is_null = nulls.has(text) && (null_word_bit(text) & value_words) == 0;
    check(is_null ? builder.AppendNull() : builder.Append(text));
  }
  return check(builder.Finish());
}

Array date_number_array(const arrow::Array& texts) {
  arrow::Int64Builder builder;
  for (int64_t row = 0; row < texts.length(); ++row) {
    double value = 0;
    const bool is_number = texts.IsValid(row) && parse_small_integer(trim(view_at(texts, row)), value);
    check(is_number ? builder.Append(static_cast<int64_t>(value)) : builder.AppendNull());
  }
  return check(builder.Finish());
}

Array stored_array(StagedType staged_type, const Array& cells) {
  return staged_type == StagedType::kStoredWithoutZone ? check(cells->View(arrow::timestamp(arrow::TimeUnit::NANO)))
                                                       : portable_array(cells);
}

}  // namespace headrace::sql
