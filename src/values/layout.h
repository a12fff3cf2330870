// What is known of a file before its rows are decoded, and how each of its columns is then to be read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/cell_rules.h"
#include "data/schema.h"
#include "headrace/error.h"

namespace headrace {

enum class Format : uint8_t { kParquet, kArrow, kOrc, kCsv, kJson, kLibsvm, kVw };

/// Whether the format stores types and nulls.
constexpr bool is_columnar(Format format) { return format < Format::kCsv; }
/// Whether a row is a label and then named values.
constexpr bool is_sparse_text(Format format) { return format >= Format::kLibsvm; }

/// What a file's text is packed in. A workbook's sheet is unpacked as rows of separated cells.
enum class Container : uint8_t { kNone, kGzip, kZstd, kBzip2, kXz, kZip, kWorkbook };

/// Bits: the orders in which all of a column's dates make sense.
enum DateOrders : uint8_t { kDayFirst = 1, kMonthFirst = 2, kEitherOrder = 3 };

/// How the cells of a column are written, where they are text.
struct Spelling {
  char decimal = '.';
  bool grouped = true;  ///< Whether digits may be grouped in threes.
  uint8_t date_orders = kEitherOrder;
  std::string true_text = "true";
  std::string false_text = "false";
  std::vector<std::string> date_formats;  ///< Those of the options. Only a plan for times has them.
  bool is_utc = false;  ///< Times without a zone are instants all the same, as those that come through a query are.

  void fields(auto& archive) { archive(decimal, grouped, date_orders, true_text, false_text, date_formats, is_utc); }
};

/// What a file shows of the zone of a column's times.
struct ZoneEvidence {
  std::string name;               ///< If the format stores one.
  bool has_offsets = false;       ///< Its text has offsets from UTC.
  std::optional<int32_t> offset;  ///< If they are all the same.
  uint32_t fitting_zones = 0;     ///< One bit for each of the zones with summer time that those offsets fit.

  void fields(auto& archive) { archive(name, has_offsets, offset, fitting_zones); }
};

/// What a file suggests of a column's role in a model. Commands that learn nothing ignore it.
struct RoleEvidence {
  bool is_free_text = false;
  bool is_text_of_codes = false;  ///< It is stored as text, and holds whole numbers that repeat.
  bool has_many_codes = false;
  bool is_categorical = false;        ///< The format declares its numbers to be categories.
  std::optional<TimeUnit> time_unit;  ///< The unit in which its numbers would be likely times.
  bool are_numbers_times = false;     ///< Its name or its values say that they are.
  ZoneEvidence zone;
  bool has_fixed_length = false;  ///< The format declares that of its lists.
  bool shows_decimal = false;     ///< Its cells, or the file's others, have settled the decimal mark.

  void fields(auto& archive) {
    archive(is_free_text, is_text_of_codes, has_many_codes, is_categorical, time_unit, are_numbers_times, zone,
            has_fixed_length, shows_decimal);
  }
};

/// What a file's cells say about a column that other files give another type.
enum class TypeEvidence : uint8_t {
  kNone,
  kEmpty,           ///< No value was seen.
  kMeasures,        ///< Its numbers are no codes, since they are many.
  kValuesAndWords,  ///< It is text only because of cells without digits, such as "unknown".
  kUnknownDates,    ///< It is text, but looks like dates.
};

struct FileColumn {
  static constexpr uint32_t kFromPath = UINT32_MAX;

  Column column;  ///< With the type to learn from.
  /// The column's place in a record, then its place within each struct that holds it. Or kFromPath.
  std::vector<uint32_t> field;
  Spelling spelling;
  CellRules rules;  ///< What this file alone suggests or, in a plan, what holds for the table.
  /// The type for SQL and for kept columns, where that is another: text that holds numbers, say.
  std::optional<ColumnType> stored_type;
  TypeEvidence evidence = TypeEvidence::kNone;
  ColumnType item_type = ColumnType::kNull;  ///< Of a list.
  uint32_t list_length = 0;                  ///< Of a list of integers, if all of the first rows have the same.
  bool has_real_nulls = false;               ///< The format needs no word for a missing value.
  bool has_label_like_nulls = false;         ///< It is text, and its first rows have one of kLabelLikeNullWords.
  bool is_feature = true;                    ///< Not so for a tag.
  bool is_namespace = false;                 ///< Its name keeps its letter case, and a file may lack it.
  bool is_part = false;                      ///< Of a struct that is also read whole. It is read only if a model asks.
  /// Why it is unusable. Or, for numbers or dates that can be read in two ways, the place and text of the first.
  std::string note;
  std::string odd_cell;  ///< The place and text of the first word among numbers, or date of an unknown form.
  RoleEvidence role;

  [[nodiscard]] ColumnType type_as_stored() const { return stored_type.value_or(column.type); }
  [[nodiscard]] bool is_from_path() const { return field.front() == kFromPath; }
  void fields(auto& archive) {
    archive(column, field, spelling, rules, stored_type, evidence, item_type, list_length, has_real_nulls,
            has_label_like_nulls, is_feature, is_namespace, is_part, note, odd_cell, role);
  }
};

struct Dialect {
  Container container = Container::kNone;
  std::string member;        ///< Where a workbook has the sheet.
  uint32_t sheet_width = 0;  ///< The sheet's columns.
  char sheet_decimal = '.';  ///< The mark that the sheet's numbers are unpacked with.
  std::string encoding;      ///< Empty for UTF-8.
  char newline = '\n';
  char separator = ',';
  char quote = '\0';
  bool backslash_escapes = false;
  uint32_t fields_per_record = 0;
  std::string header;  ///< As it stands in the file, to pass over repeats of it. Empty if those could be data.
  bool has_json_values = false;      ///< A record is one JSON value, on any number of lines.
  uint64_t end_offset = UINT64_MAX;  ///< Where the rows end in the text, if a row of totals follows.

  void fields(auto& archive) {
    archive(container, member, sheet_width, sheet_decimal, encoding, newline, separator, quote, backslash_escapes,
            fields_per_record, header, has_json_values, end_offset);
  }
};

/// A place in a file's decoded text.
struct TextPosition {
  uint64_t offset = 0;
  uint64_t line = 1;

  void fields(auto& archive) { archive(offset, line); }
};

struct FileLayout {
  Format format = Format::kCsv;
  Dialect dialect;
  std::vector<FileColumn> columns;
  uint64_t width = 0;  ///< As in FileColumns.
  bool has_rows = false;
  uint64_t partitions = 0;           ///< As in TableFile.
  std::vector<TextPosition> starts;  ///< Of each partition of a text file, or of the first of a stream.
  uint64_t reader_bytes = 0;
  uint64_t metadata_bytes = 0;   ///< The part of that which a Parquet file's parsed footer takes.
  uint64_t long_row_bytes = 0;   ///< What its longest rows may need beyond `reader_bytes`.
  bool has_long_values = false;  ///< In a Parquet file, a large column chunk averages several KiB for each row.
  /// In a Parquet file, every type and encoding is one that other programs read as Arrow does.
  bool is_portable = true;
  bool has_page_checksums = false;
  bool is_end_unseen = false;       ///< It is a CSV stream too long for the probe to look for a row of totals.
  uint64_t most_rows = UINT64_MAX;  ///< Where that is known, or can be estimated.
  uint64_t row_bytes = 0;           ///< A row's typical size.
  std::vector<std::pair<std::string, std::string>> warnings;  ///< Code, and a message that lacks the file's name.

  void fields(auto& archive) {
    archive(format, dialect, columns, width, has_rows, partitions, starts, reader_bytes, metadata_bytes, long_row_bytes,
            has_long_values, is_portable, has_page_checksums, is_end_unseen, most_rows, row_bytes, warnings);
  }
};

/// How one of a file's columns is decoded.
struct ColumnPlan {
  FileColumn source;  ///< Its name is the file's own.
  Column target;
  /// The type was inferred, so digits after a leading zero mean that it was inferred wrongly.
  bool inferred = true;
  ColumnType sql_type = ColumnType::kNull;  ///< What a query or a condition sees.
  bool is_unused = false;                   ///< As in FileColumns. It is no part of the plan's digest.

  [[nodiscard]] bool is_from_path() const { return source.is_from_path(); }
  void fields(auto& archive) {
    archive(source.column, source.field, source.spelling, source.rules, target, inferred, sql_type);
  }
};

/// Sets the role of a list whose `item_type` is known. `length` is that of all its first rows, or 0 if they differ.
void set_list_role(FileColumn& list, size_t length);

/// Gives empty names one, and numbers repeated ones. Throws if there are too many columns.
void settle_names(const std::string& file_name, FileLayout& layout);

}  // namespace headrace
