#include "io/columnar/arrow_cells.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include <charconv>
#include <set>

#include "io/arrow_status.h"
#include "io/columnar/array_memory.h"
#include "io/limits.h"

namespace headrace {
namespace {

using Id = arrow::Type;
using Appender = std::function<bool(int64_t)>;

template <class To, class From>
const To& as(const From& from) {
  return static_cast<const To&>(from);
}

const arrow::DataType& value_type(const arrow::DataType& type) {
  if (type.id() == Id::EXTENSION) return value_type(*as<arrow::ExtensionType>(type).storage_type());
  if (type.id() == Id::DICTIONARY) return value_type(*as<arrow::DictionaryType>(type).value_type());
  return type;  // NOLINT(bugprone-return-const-ref-from-parameter): types belong to their schema.
}

bool is_text(Id::type id) {
  return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) || id == Id::FIXED_SIZE_BINARY;
}

ColumnType scalar_type(const arrow::DataType& type) {
  const Id::type id = value_type(type).id();
  if (id == Id::NA) return ColumnType::kNull;
  if (id == Id::BOOL) return ColumnType::kBoolean;
  if (arrow::is_integer(id)) return ColumnType::kInteger;
  if (arrow::is_floating(id) || arrow::is_decimal(id) || arrow::is_time(id) || id == Id::DURATION)
    return ColumnType::kFloat;
  if (arrow::is_date(id) || id == Id::TIMESTAMP) return ColumnType::kTime;
  return is_text(id) ? ColumnType::kString : ColumnType::kUnusable;
}

void add_columns(const arrow::Field& field, const std::string& name, std::vector<uint32_t> place,
                 std::vector<FileColumn>& columns) {
  const arrow::DataType& type = value_type(*field.type());
  if (field.type()->id() == Id::STRUCT && place.size() < kMaxNesting) {
    place.push_back(0);
    for (const auto& child : type.fields()) {
      add_columns(*child, name + "." + child->name(), place, columns);
      ++place.back();
    }
    return;
  }
  FileColumn item{.column = {name, scalar_type(type), is_text(type.id())}, .field = std::move(place)};
  if (type.id() == Id::MAP || arrow::is_list(type.id())) {
    const arrow::DataType& items =
        type.id() == Id::MAP ? *as<arrow::MapType>(type).item_type() : *type.field(0)->type();
    if (scalar_type(items) != ColumnType::kUnusable) item.column.type = ColumnType::kList;
    item.positional = scalar_type(items) == ColumnType::kFloat ||
                      (type.id() == Id::FIXED_SIZE_LIST && kind_of(scalar_type(items)) == CellKind::kNumber);
  }
  if (item.column.type == ColumnType::kUnusable) item.note = "its type is " + quote(type.ToString());
  // pandas stores a frame's index under such a name.
  item.is_feature = !name.starts_with("__index_level_");
  columns.push_back(std::move(item));
}

int64_t per_second(arrow::TimeUnit::type unit) { return std::array{1, 1000, 1'000'000, 1'000'000'000}.at(unit); }

/// Calls `use` with a function from a row to its value, if the array holds numbers or times.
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
    case Id::INT8: return plain(int8_t{});
    case Id::INT16: return plain(int16_t{});
    case Id::INT32: return plain(int32_t{});
    case Id::INT64: return plain(int64_t{});
    case Id::UINT8: return plain(uint8_t{});
    case Id::UINT16: return plain(uint16_t{});
    case Id::UINT32: return plain(uint32_t{});
    case Id::UINT64: return plain(uint64_t{});
    case Id::FLOAT: return plain(float{});
    case Id::DOUBLE: return plain(double{});
    case Id::DATE32: return use([&array](int64_t row) { return as<arrow::Date32Array>(array).Value(row) * 86400.0; });
    case Id::DATE64: return seconds(int64_t{}, 1000);
    case Id::TIMESTAMP: return seconds(int64_t{}, per_second(as<arrow::TimestampType>(type).unit()));
    case Id::DURATION: return seconds(int64_t{}, per_second(as<arrow::DurationType>(type).unit()));
    case Id::TIME32: return seconds(int32_t{}, per_second(as<arrow::TimeType>(type).unit()));
    case Id::TIME64: return seconds(int64_t{}, per_second(as<arrow::TimeType>(type).unit()));
    case Id::DECIMAL32: return decimal(arrow::Decimal32());
    case Id::DECIMAL64: return decimal(arrow::Decimal64());
    case Id::DECIMAL128: return decimal(arrow::Decimal128());
    case Id::DECIMAL256: return decimal(arrow::Decimal256());
    case Id::HALF_FLOAT:
      return use([&array](int64_t row) {
        return arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>(array).Value(row)).ToDouble();
      });
    default: return std::nullopt;
  }
}

std::string_view view_at(const arrow::Array& array, int64_t row) {
  const Id::type id = array.type_id();
  if (arrow::is_binary_like(id)) return as<arrow::BinaryArray>(array).GetView(row);
  if (arrow::is_large_binary_like(id)) return as<arrow::LargeBinaryArray>(array).GetView(row);
  return id == Id::FIXED_SIZE_BINARY ? as<arrow::FixedSizeBinaryArray>(array).GetView(row)
                                     : as<arrow::BinaryViewArray>(array).GetView(row);
}

uint32_t hash_at(const arrow::Array& array, int64_t row) {
  return category_hash(trim(is_text(array.type_id()) ? view_at(array, row) : text_at(array, row)));
}

template <class ListArray>
Appender list_appender(const ListArray& lists, bool positional, BatchColumn& out) {
  constexpr bool kIsMap = std::is_same_v<ListArray, arrow::MapArray>;
  const arrow::Array* items = lists.values().get();
  if constexpr (kIsMap) items = lists.items().get();
  using Getter = std::function<double(int64_t)>;
  const Getter number = with_numbers<Getter>(*items, [](auto get) { return Getter(get); }).value_or(nullptr);
  return [=, &lists, &out](int64_t row) {
    const int64_t first = lists.value_offset(row);
    for (int64_t i = first; i < first + lists.value_length(row); ++i) {
      if (items->IsNull(i)) continue;
      if constexpr (kIsMap) {
        const std::string key = text_at(*lists.keys(), i);
        out.push_value(category_hash(number ? key : key + "=" + text_at(*items, i)), number ? number(i) : 1);
      } else if (positional && number) {
        out.push_value(number_hash(static_cast<double>(i - first)), number(i));
      } else {
        out.push_value(hash_at(*items, i), 1);
      }
    }
    out.end_cell();
    return true;
  };
}

/// Appends a cell that is not null.
Appender appender_for(const arrow::Array& array, const CellConverter& converter, BatchColumn& out) {
  const Id::type id = array.type_id();
  if (id == Id::EXTENSION) return appender_for(*as<arrow::ExtensionArray>(array).storage(), converter, out);
  if (id == Id::DICTIONARY) {
    const auto& coded = as<arrow::DictionaryArray>(array);
    return [&coded, &out, append = appender_for(*coded.dictionary(), converter, out)](int64_t row) {
      if (coded.dictionary()->IsValid(coded.GetValueIndex(row))) return append(coded.GetValueIndex(row));
      out.append_missing(1);
      return true;
    };
  }
  if (is_text(id)) return [&](int64_t row) { return converter.append_text(view_at(array, row), out); };
  if (id == Id::BOOL)
    return [&](int64_t row) { return converter.append_boolean(as<arrow::BooleanArray>(array).Value(row), out); };
  if (out.kind == CellKind::kNumber || arrow::is_decimal(id)) {
    const auto append = [&](auto get) {
      return Appender([get, &converter, &out](int64_t row) { return converter.append_number(get(row), out); });
    };
    if (std::optional<Appender> appender = with_numbers<Appender>(array, append)) return *appender;
  }
  if (converter.plan().target.type == ColumnType::kList) {
    const bool positional = converter.plan().source.positional;
    if (id == Id::MAP) return list_appender(as<arrow::MapArray>(array), positional, out);
    if (id == Id::LIST) return list_appender(as<arrow::ListArray>(array), positional, out);
    if (id == Id::LARGE_LIST) return list_appender(as<arrow::LargeListArray>(array), positional, out);
    if (id == Id::FIXED_SIZE_LIST) return list_appender(as<arrow::FixedSizeListArray>(array), positional, out);
  }
  return [&](int64_t row) { return converter.append_text(text_at(array, row), out); };
}

template <class T>
std::string numeral_at(const arrow::Array& array, int64_t row) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), array.data()->GetValues<T>(1)[row]).ptr};
}

}  // namespace

std::vector<FileColumn> columns_of(const arrow::Schema& schema) {
  std::vector<FileColumn> columns;
  for (int i = 0; i < schema.num_fields(); ++i)
    add_columns(*schema.field(i), schema.field(i)->name(), {static_cast<uint32_t>(i)}, columns);
  return columns;
}

std::shared_ptr<arrow::DataType> type_at(const arrow::Schema& schema, const FileColumn& column) {
  std::shared_ptr<arrow::DataType> type = schema.field(static_cast<int>(column.field[0]))->type();
  for (const uint32_t child : std::span(column.field).subspan(1)) type = type->field(static_cast<int>(child))->type();
  return type;
}

std::string text_at(const arrow::Array& array, int64_t row) {
  if (is_text(array.type_id())) return std::string(view_at(array, row));
  switch (array.type_id()) {
    case Id::INT32: return numeral_at<int32_t>(array, row);
    case Id::INT64: return numeral_at<int64_t>(array, row);
    case Id::FLOAT: return numeral_at<float>(array, row);
    case Id::DOUBLE: return format_number(as<arrow::DoubleArray>(array).Value(row));
    case Id::DICTIONARY: {
      const auto& coded = as<arrow::DictionaryArray>(array);
      return text_at(*coded.dictionary(), coded.GetValueIndex(row));
    }
    default: return check(array.GetScalar(row))->ToString();
  }
}

void append_array(const arrow::Array& array, const CellConverter& converter, BatchColumn& out,
                  const std::function<std::string(int64_t)>& place) {
  const auto append_all = [&](auto get) {
    out.numbers.resize(out.numbers.size() + array.length());
    double* cells = out.numbers.data() + out.numbers.size() - array.length();
    if (array.null_count() == 0) {
      for (int64_t row = 0; row < array.length(); ++row) cells[row] = get(row);
    } else {
      for (int64_t row = 0; row < array.length(); ++row) cells[row] = array.IsNull(row) ? kMissingNumber : get(row);
    }
    return true;
  };
  if (out.kind == CellKind::kNumber && with_numbers<bool>(array, append_all)) return;
  const auto append_each = [&](const auto& append) {
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsNull(row)) {
        out.append_missing(1);
      } else if (!append(row)) {
        throw converter.complaint(place(row), text_at(array, row));
      }
    }
  };
  const auto append_texts = [&](const auto& texts) {
    append_each([&](int64_t row) { return converter.append_text(texts.GetView(row), out); });
  };
  switch (array.type_id()) {
    case Id::STRING: append_texts(as<arrow::StringArray>(array)); break;
    case Id::LARGE_STRING: append_texts(as<arrow::LargeStringArray>(array)); break;
    case Id::STRING_VIEW: append_texts(as<arrow::StringViewArray>(array)); break;
    default: append_each(appender_for(array, converter, out));
  }
}

ArrowCursor::ArrowCursor(NextBatch next, const std::vector<const FileColumn*>& columns, Structs structs)
    : next_(std::move(next)) {
  for (const FileColumn* column : columns) places_[column->field].assign(column->field.begin(), column->field.end());
  // In the file's order, each column is the next sibling of the one before, at the depth where their paths part.
  const std::pair<const std::vector<uint32_t>, std::vector<int>>* before = nullptr;
  for (auto& item : places_) {
    auto& [field, place] = item;
    const size_t parting = before == nullptr ? 0 : std::ranges::mismatch(field, before->first).in1 - field.begin();
    for (size_t depth = 0; depth < (structs == Structs::kWhole ? 1 : place.size()); ++depth)
      place[depth] = before == nullptr || depth > parting ? 0 : before->second[depth] + (depth == parting ? 1 : 0);
    before = &item;
  }
}

bool ArrowCursor::at_end() {
  while (!batch_ || end_ == batch_->num_rows()) {
    batch_.reset();
    batch_ = next_();
    first_ = end_ = 0;
    if (!batch_) return true;
  }
  return false;
}

size_t ArrowCursor::advance(size_t most) {
  if (at_end()) return 0;
  first_ = end_;
  end_ += static_cast<int64_t>(std::min<size_t>(most, batch_->num_rows() - first_));
  return end_ - first_;
}

size_t ArrowCursor::rows_ready() { return at_end() ? 0 : batch_->num_rows() - end_; }

std::shared_ptr<arrow::Array> ArrowCursor::peek(const FileColumn& column, size_t rows) const {
  return slice(column, end_, static_cast<int64_t>(rows));
}

std::shared_ptr<arrow::Array> ArrowCursor::column(const FileColumn& column) const {
  return slice(column, first_, end_ - first_);
}

std::shared_ptr<arrow::Array> ArrowCursor::slice(const FileColumn& column, int64_t first, int64_t rows) const {
  const std::vector<int>& place = places_.at(column.field);
  std::shared_ptr<arrow::Array> array = batch_->column(place[0])->Slice(first, rows);
  for (const int child : std::span(place).subspan(1))
    array = check(as<arrow::StructArray>(*array).GetFlattenedField(child));
  return array;
}

void KeptArrays::add(const ArrowCursor& cursor, size_t first, size_t count) {
  for (size_t k = first; k < first + count; ++k) runs_[k].push_back(cursor.column(*columns_[k]));
}

std::vector<std::shared_ptr<arrow::Array>> KeptArrays::take() {
  std::vector<std::shared_ptr<arrow::Array>> arrays;
  arrays.reserve(runs_.size());
  for (auto& runs : runs_) arrays.push_back(compact_copy(std::exchange(runs, {})));
  return arrays;
}

std::vector<int> fields_of(const std::vector<const FileColumn*>& columns) {
  std::set<int> fields;
  for (const FileColumn* column : columns) fields.insert(static_cast<int>(column->field[0]));
  return {fields.begin(), fields.end()};
}

}  // namespace headrace
