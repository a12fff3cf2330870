#include "io/path_columns.h"

namespace headrace {

namespace {

ColumnType column_type_of(const std::string& sql_type) {
  if (sql_type == "BOOLEAN") return ColumnType::kBoolean;
  if (sql_type.ends_with("INT") || sql_type.ends_with("INTEGER")) return ColumnType::kInteger;
  if (sql_type == "DATE" || sql_type.starts_with("TIMESTAMP")) return ColumnType::kTime;
  const bool is_float =
      sql_type == "FLOAT" || sql_type == "DOUBLE" || sql_type == "TIME" || sql_type.starts_with("DECIMAL");
  return is_float ? ColumnType::kFloat : ColumnType::kString;
}

}  // namespace

void PathColumns::add(const Source& source) {
  for (const PathValue& value : source.path_values) {
    const std::string text = value.text.value_or("");
    // month=01 is a number, though zip=00501 is not.
    profiles_[value.key].add(text.size() == 2 && has_leading_zero(text) ? text.substr(1) : text, 0, known_);
    types_[value.key].insert(value.sql_type);
  }
}

FileColumn PathColumns::column(const std::string& key) const {
  const FileColumn bare{.column = {key}, .field = {FileColumn::kFromPath}};
  FileLayout inferred{.columns = {bare}};
  ColumnProfile::conclude({&profiles_.at(key), 1}, options_, ',', inferred);
  FileColumn& item = inferred.columns[0];
  if (item.evidence == TypeEvidence::kUnknownDates) item.odd_cell.replace(0, item.odd_cell.find(':'), "its folder");
  if (!item.note.empty()) item.note.replace(0, item.note.find(':'), "its folder");
  const std::set<std::string>& types = types_.at(key);
  if (types.size() > 1 || types.begin()->empty()) {
    // Writers use a special folder name for missing values, so a folder such as region=NA holds a real value.
    item.rules.value_words = kLabelLikeNullWords;
    return item;
  }
  const ColumnType declared = column_type_of(*types.begin());
  // As in a Parquet file, text may hold times or fractions. A folder's whole number repeats, so it stays a category.
  const bool is_retyped = (declared == ColumnType::kString && item.column.type == ColumnType::kFloat) ||
                          (item.column.type == ColumnType::kTime && declared != ColumnType::kTime);
  if (!is_retyped) {
    item = bare;
    item.column.type = declared;
  }
  item.stored_type = declared;
  item.has_real_nulls = true;
  return item;
}

const PathValue& path_value(const Source& source, const std::string& key) {
  return *std::ranges::find(source.path_values, key, &PathValue::key);
}

}  // namespace headrace
