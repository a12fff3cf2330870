#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

/// Numbers are held as float64, in which different integers from here on may be equal.
inline constexpr double kMaxExactInteger = 0x1p53;

/// The numbers are stored in model files: only append.
enum class ColumnType : uint8_t {
  kNull = 0,  ///< No value was seen.
  kBoolean = 1,
  kInteger = 2,
  kFloat = 3,
  kTime = 4,    ///< Seconds since 1970, in UTC.
  kString = 5,  ///< Each cell is one category.
  kText = 6,    ///< Each cell is a bag of words.
  kList = 7,    ///< Each cell is a set of named values.
  kUnusable = 8,
};

/// The kind of cell in which a block holds a column.
enum class CellKind : uint8_t { kNumber, kCategory, kSparse };

constexpr CellKind kind_of(ColumnType type) {
  if (type == ColumnType::kString) return CellKind::kCategory;
  return type == ColumnType::kText || type == ColumnType::kList ? CellKind::kSparse : CellKind::kNumber;
}

[[nodiscard]] std::string_view type_name(ColumnType type);
/// Reads a type as users write it in --types.
[[nodiscard]] std::optional<ColumnType> parse_type(std::string_view name);
/// Returns the type that --types gives a column, in lower case. The column's own name wins over a pattern, and a longer
/// pattern wins over a shorter one.
[[nodiscard]] std::optional<std::string> given_type(const std::map<std::string, std::string>& types,
                                                    std::string_view name);
/// Returns the option that gives a column a type, as a user would type it.
[[nodiscard]] std::string types_option(const std::string& column, std::string_view type);
/// Returns the type that can hold values of both `a` and `b`, if there is one.
[[nodiscard]] std::optional<ColumnType> common_type(ColumnType a, ColumnType b);

struct Column {
  std::string name;
  ColumnType type = ColumnType::kNull;

  void fields(auto& archive) { archive(name, type); }
};

/// Columns sorted by name, so that their order in a file changes nothing.
using Schema = std::vector<Column>;

[[nodiscard]] size_t count_kind(const Schema& schema, CellKind kind);
[[nodiscard]] std::vector<std::string> column_names(const Schema& schema);
/// Finds the column called `name` or, failing that, the only column whose name differs from it just in letter case.
[[nodiscard]] std::optional<size_t> find_column(const Schema& schema, std::string_view name);
/// Finds the column called `pattern` or, failing that, the columns that match it as a pattern.
[[nodiscard]] std::vector<size_t> find_columns(const Schema& schema, std::string_view pattern);
/// Works like `find_column`, but throws a usage Error that names `option` and suggests the nearest column.
[[nodiscard]] size_t require_column(const Schema& schema, std::string_view name, std::string_view option);

}  // namespace headrace
