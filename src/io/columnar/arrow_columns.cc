#include "io/columnar/arrow_columns.h"

#include "base/text.h"
#include "io/arrow_types.h"
#include "values/limits.h"

namespace headrace {
namespace {

ColumnType scalar_type(const arrow::DataType& type) {
  const arrow::Type::type id = value_type(type).id();
  if (id == arrow::Type::NA) return ColumnType::kNull;
  if (id == arrow::Type::BOOL) return ColumnType::kBoolean;
  if (arrow::is_integer(id)) return ColumnType::kInteger;
  if (arrow::is_floating(id) || arrow::is_decimal(id) || arrow::is_time(id) || id == arrow::Type::DURATION)
    return ColumnType::kFloat;
  if (arrow::is_date(id) || id == arrow::Type::TIMESTAMP) return ColumnType::kTime;
  return is_text(id) ? ColumnType::kString : ColumnType::kUnusable;
}

void add_columns(const arrow::Field& field, const std::string& name, std::vector<uint32_t> place,
                 std::vector<FileColumn>& columns) {
  const arrow::DataType& type = value_type(*field.type());
  FileColumn item{.column = {name, scalar_type(type)}, .field = place, .has_real_nulls = true};
  // pandas stores a frame's index under such a name.
  item.is_feature = !name.starts_with("__index_level_");
  if (field.type()->id() == arrow::Type::STRUCT && place.size() < kMaxNesting) {
    if (is_spark_vector(type)) {
      item.column.type = ColumnType::kList;
      item.item_type = ColumnType::kFloat;
      set_list_role(item, 0);
      columns.push_back(std::move(item));
    }
    const size_t first_member = columns.size();
    place.push_back(0);
    for (const auto& child : type.fields()) {
      add_columns(*child, name + "." + child->name(), place, columns);
      ++place.back();
    }
    for (FileColumn& member : std::span(columns).subspan(first_member)) member.is_part |= is_spark_vector(type);
    return;
  }
  if (type.id() == arrow::Type::MAP || arrow::is_list(type.id())) {
    const bool is_map = type.id() == arrow::Type::MAP;
    const ColumnType items = scalar_type(is_map ? *as<arrow::MapType>(type).item_type() : *type.field(0)->type());
    if (items != ColumnType::kUnusable) item.column.type = ColumnType::kList;
    if (!is_map) item.item_type = items;
    set_list_role(item, type.id() == arrow::Type::FIXED_SIZE_LIST ? as<arrow::FixedSizeListType>(type).list_size() : 0);
  }
  if (item.column.type == ColumnType::kUnusable) item.note = "its type is " + quote(type.ToString());
  if (item.column.type == ColumnType::kInteger) item.evidence = TypeEvidence::kMeasures;
  if (type.id() == arrow::Type::TIMESTAMP) item.role.zone.name = as<arrow::TimestampType>(type).timezone();
  item.role.has_fixed_length = type.id() == arrow::Type::FIXED_SIZE_LIST;
  item.role.is_categorical = declares_categories(*field.type());
  columns.push_back(std::move(item));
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

bool declares_categories(const arrow::DataType& type) {
  return type.id() == arrow::Type::DICTIONARY && !as<arrow::DictionaryType>(type).ordered() &&
         arrow::is_numeric(value_type(type).id());
}

bool is_spark_vector(const arrow::DataType& type) {
  const auto is_list_of_numbers = [&](int index, const char* name) {
    const arrow::Field& field = *type.field(index);
    return field.name() == name && field.type()->id() == arrow::Type::LIST &&
           arrow::is_numeric(field.type()->field(0)->type()->id());
  };
  return type.id() == arrow::Type::STRUCT && type.num_fields() == 4 && type.field(0)->name() == "type" &&
         type.field(1)->name() == "size" && is_list_of_numbers(2, "indices") && is_list_of_numbers(3, "values");
}

bool is_unportable(const arrow::DataType& type) {
  return type.id() == arrow::Type::DURATION ||
         (arrow::is_decimal(type.id()) &&
          as<arrow::DecimalType>(type).precision() > arrow::Decimal128Type::kMaxPrecision);
}

bool has_unportable_type(const arrow::DataType& type) {
  const arrow::DataType& values = value_type(type);
  return is_unportable(values) || is_dictionary_of_views(type) ||
         std::ranges::any_of(values.fields(), [](const auto& field) { return has_unportable_type(*field->type()); });
}

}  // namespace headrace
