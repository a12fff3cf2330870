// Describes one column of a file (FileColumn), and how its values are decoded to cells (ColumnPlan).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/cell_rules.h"
#include "data/schema.h"
#include "values/parse_time.h"

namespace headrace {

/// How a column's values are written, where they are text.
struct Spelling {
  char decimal = '.';
  bool grouped = true;  ///< Whether digits may be grouped in threes.
  uint8_t date_orders = kEitherOrder;
  std::string true_text = "true";
  std::string false_text = "false";
  std::vector<std::string> date_formats;  ///< The formats of --date-format. Only a plan for times has them.
  bool is_utc = false;  ///< Times without a zone are in UTC rather than local, as in a query's result.

  void fields(auto& archive) { archive(decimal, grouped, date_orders, true_text, false_text, date_formats, is_utc); }
};

/// What one file shows about the time zone of a column.
struct ZoneEvidence {
  std::string name;               ///< The zone's name, if the format stores one.
  bool has_offsets = false;       ///< The cells' text has offsets from UTC.
  std::optional<int32_t> offset;  ///< The offset in seconds, if all cells have the same one.
  uint32_t fitting_zones = 0;     ///< One bit for each of kSeasonalZones that fits the offsets.

  void fields(auto& archive) { archive(name, has_offsets, offset, fitting_zones); }
};

/// What one file suggests about a column's role in a model. Commands that train nothing ignore it.
struct RoleEvidence {
  bool is_free_text = false;
  bool is_text_of_codes = false;      ///< The column is stored as text, and holds whole numbers that repeat.
  bool has_many_codes = false;        ///< Those whole numbers are varied enough to be amounts.
  bool is_categorical = false;        ///< The format declares the numbers to be categories.
  std::optional<TimeUnit> time_unit;  ///< The unit in which the numbers would be plausible times.
  bool are_numbers_times = false;     ///< The column's name or values say that they are times.
  ZoneEvidence zone;
  bool has_fixed_length = false;      ///< The format declares that all lists have one length.
  bool shows_decimal = false;         ///< This column or another in the file settles the decimal mark.
  bool has_rounded_integers = false;  ///< Some number is kMaxExactInteger or more, without its sign.

  void fields(auto& archive) {
    archive(is_free_text, is_text_of_codes, has_many_codes, is_categorical, time_unit, are_numbers_times, zone,
            has_fixed_length, shows_decimal, has_rounded_integers);
  }
};

/// What one file's cells show about a column. It helps to choose a type when files disagree.
enum class TypeEvidence : uint8_t {
  kNone,
  kEmpty,           ///< No value was seen.
  kMeasures,        ///< The whole numbers are varied enough to be amounts rather than codes.
  kValuesAndWords,  ///< The column is text only because of cells without digits, such as "unknown".
  kUnknownDates,    ///< The column is text that looks like dates in an unknown format.
};

/// One column of one file, as a probe found it.
struct FileColumn {
  static constexpr uint32_t kFromPath = UINT32_MAX;

  Column column;  ///< The name, and the type that a model learns from.
  /// The column's index in a record, followed by its index in each nested struct. It is {kFromPath} for a column that
  /// comes from the file's path.
  std::vector<uint32_t> field;
  Spelling spelling;
  CellRules rules;  ///< What this file alone suggests or, in a ColumnPlan, what holds for the whole table.
  /// The type for SQL and for kept columns, if it differs from `column.type`, as for text that holds numbers.
  std::optional<ColumnType> stored_type;
  TypeEvidence evidence = TypeEvidence::kNone;
  ColumnType item_type = ColumnType::kNull;  ///< The type of a list's items.
  uint32_t list_length = 0;                  ///< The length of an integer list, if the first rows all agree on it.
  bool has_real_nulls = false;               ///< The format stores nulls, so it needs no word for a missing value.
  bool has_label_like_nulls = false;         ///< The first rows of this text column have one of kLabelLikeNullWords.
  bool is_feature = true;                    ///< False for tags, weights and row names.
  bool is_namespace = false;  ///< A VW or LIBSVM namespace. Its name is case-sensitive, and a file may lack it.
  bool is_part = false;       ///< A member of a struct that is also read whole. It is read only if a model asks for it.
  /// Why the column is unusable or, if its numbers or dates are ambiguous, the place and text of the first such cell.
  std::string note;
  std::string odd_cell;  ///< The place and text of the first word among numbers, or date in an unknown format.
  RoleEvidence role;

  [[nodiscard]] ColumnType type_as_stored() const { return stored_type.value_or(column.type); }
  [[nodiscard]] bool is_from_path() const { return field.front() == kFromPath; }
  void fields(auto& archive) {
    archive(column, field, spelling, rules, stored_type, evidence, item_type, list_length, has_real_nulls,
            has_label_like_nulls, is_feature, is_namespace, is_part, note, odd_cell, role);
  }
};

/// How one column of a file is decoded, once the table's schema is known.
struct ColumnPlan {
  FileColumn source;  ///< The column as the file names it.
  Column target;      ///< The table's name for the column, and the type that it is decoded as.
  /// Whether the type was inferred rather than given. If so, an integer with a leading zero is an error, since it
  /// suggests a column of codes.
  bool inferred = true;
  ColumnType sql_type = ColumnType::kNull;  ///< The type that a query or a condition sees.
  bool is_unused = false;  ///< A bad cell is missing rather than an error. This is not part of the plan's digest.

  [[nodiscard]] bool is_from_path() const { return source.is_from_path(); }
  void fields(auto& archive) {
    archive(source.column, source.field, source.spelling, source.rules, target, inferred, sql_type);
  }
};

}  // namespace headrace
