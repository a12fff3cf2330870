// What is known of a file before its rows are decoded, and how each of its columns is then to be read.
#pragma once

#include <string>
#include <vector>

#include "data/schema.h"
#include "headrace/error.h"

namespace headrace {

enum class Format : uint8_t { kParquet, kArrow, kCsv, kJsonLines, kLibsvm, kVw };
enum class Compression : uint8_t { kNone, kGzip, kZstd, kBzip2 };
/// In kUtf8, bytes that are not valid are taken as Windows-1252.
enum class TextEncoding : uint8_t { kUtf8, kUtf16Le, kUtf16Be, kWindows1252 };

/// Bits: the orders in which all of a column's dates make sense.
enum DateOrders : uint8_t { kDayFirst = 1, kMonthFirst = 2, kEitherOrder = 3 };

/// How the cells of a column are written, where they are text.
struct Spelling {
  char decimal = '.';
  bool grouped = true;  ///< Whether digits may be grouped in threes.
  uint8_t date_orders = kEitherOrder;
  std::string true_text = "true";
  std::string false_text = "false";

  void fields(auto& archive) { archive(decimal, grouped, date_orders, true_text, false_text); }
};

struct FileColumn {
  static constexpr uint32_t kFromPath = UINT32_MAX;

  Column column;
  /// The column's place in a record, then its place within each struct that holds it. Or kFromPath.
  std::vector<uint32_t> field;
  Spelling spelling;
  bool positional = false;  ///< A list holds the values of positions, not names.
  bool is_feature = true;   ///< Not so for a tag.
  /// Why it is unusable. Or, for numbers or dates that can be read in two ways, the place and text of the first.
  std::string note;

  void fields(auto& archive) { archive(column, field, spelling, positional, is_feature, note); }
};

struct Dialect {
  Compression compression = Compression::kNone;
  TextEncoding encoding = TextEncoding::kUtf8;
  char newline = '\n';
  char separator = ',';
  char quote = '\0';
  bool backslash_escapes = false;
  uint32_t fields_per_record = 0;
  std::string header;  ///< As it stands in the file, to pass over repeats of it.

  void fields(auto& archive) {
    archive(compression, encoding, newline, separator, quote, backslash_escapes, fields_per_record, header);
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
  uint64_t metadata_bytes = 0;      ///< The part of that which a Parquet file's parsed footer takes.
  uint64_t long_row_bytes = 0;      ///< What its longest rows may need beyond `reader_bytes`.
  bool has_long_values = false;     ///< In a Parquet file, a large column chunk averages several KiB for each row.
  uint64_t most_rows = UINT64_MAX;  ///< Where that is known, or can be estimated.
  uint64_t row_bytes = 0;           ///< A row's typical size.
  std::vector<std::pair<std::string, std::string>> warnings;  ///< Code, and a message that lacks the file's name.

  void fields(auto& archive) {
    archive(format, dialect, columns, width, has_rows, partitions, starts, reader_bytes, metadata_bytes, long_row_bytes,
            has_long_values, most_rows, row_bytes, warnings);
  }
};

/// How one of a file's columns is decoded.
struct ColumnPlan {
  FileColumn source;  ///< Its name is the file's own.
  Column target;
  /// The type was inferred, so digits after a leading zero mean that it was inferred wrongly.
  bool inferred = true;

  [[nodiscard]] bool is_from_path() const { return source.field.front() == FileColumn::kFromPath; }
  void fields(auto& archive) {
    archive(source.column, source.field, source.spelling, source.positional, target, inferred);
  }
};

/// Gives empty names one, and numbers repeated ones. Throws if there are too many columns.
void settle_names(const std::string& file_name, FileLayout& layout);

}  // namespace headrace
