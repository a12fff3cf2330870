#include "io/columnar/arrow_values.h"

#include <arrow/scalar.h>

#include <charconv>

#include "base/format.h"
#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {
namespace {

template <class T>
std::string numeral_at(const arrow::Array& array, int64_t row) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), array.data()->GetValues<T>(1)[row]).ptr};
}

/// Formats a decimal with all of its digits. Arrow's own text would use an exponent for a large scale, as in 0E-18.
template <class Decimal>
std::string decimal_at(const arrow::Array& array, int64_t row) {
  const int32_t scale = as<arrow::DecimalType>(*array.type()).scale();
  const Decimal value(as<arrow::FixedSizeBinaryArray>(array).GetValue(row));
  std::string digits = value.ToIntegerString();
  if (scale <= 0 || scale > Decimal::kMaxScale) return value.ToString(scale);
  const size_t sign = digits.starts_with('-') ? 1 : 0;
  digits.insert(sign, std::max<int64_t>(0, scale + 1 - static_cast<int64_t>(digits.size() - sign)), '0');
  return digits.insert(digits.size() - scale, ".");
}

std::string uuid_text(std::string_view bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
    text += formatted("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

}  // namespace

NumberGetter number_getter(const arrow::Array& array) {
  return with_numbers<NumberGetter>(array, [](auto get) { return NumberGetter(get); }).value_or(nullptr);
}

std::string text_at(const arrow::Array& array, int64_t row) {
  if (is_text(array.type_id())) return std::string(view_at(array, row));
  switch (array.type_id()) {
    case arrow::Type::INT32: return numeral_at<int32_t>(array, row);
    case arrow::Type::INT64: return numeral_at<int64_t>(array, row);
    case arrow::Type::FLOAT: return numeral_at<float>(array, row);
    case arrow::Type::DOUBLE: return format_number(as<arrow::DoubleArray>(array).Value(row));
    case arrow::Type::DICTIONARY: {
      const auto& coded = as<arrow::DictionaryArray>(array);
      return text_at(*coded.dictionary(), coded.GetValueIndex(row));
    }
    case arrow::Type::DECIMAL32: return decimal_at<arrow::Decimal32>(array, row);
    case arrow::Type::DECIMAL64: return decimal_at<arrow::Decimal64>(array, row);
    case arrow::Type::DECIMAL128: return decimal_at<arrow::Decimal128>(array, row);
    case arrow::Type::DECIMAL256: return decimal_at<arrow::Decimal256>(array, row);
    case arrow::Type::DURATION: return format_number(number_getter(array)(row));
    case arrow::Type::EXTENSION: {
      const arrow::Array& stored = *as<arrow::ExtensionArray>(array).storage();
      return is_uuid(*array.type()) ? uuid_text(view_at(stored, row)) : text_at(stored, row);
    }
    default: return check(array.GetScalar(row))->ToString();
  }
}

}  // namespace headrace
