// Describes a file before its rows are decoded: its format, dialect, columns and partitions.
#pragma once

#include <string>
#include <vector>

#include "headrace/error.h"
#include "values/column_plan.h"

namespace headrace {

enum class Format : uint8_t { kParquet, kArrow, kOrc, kCsv, kJson, kLibsvm, kVw };

/// Whether the format stores types and nulls.
constexpr bool is_columnar(Format format) { return format < Format::kCsv; }
/// Whether a row is a label and then named values.
constexpr bool is_sparse_text(Format format) { return format >= Format::kLibsvm; }

/// What a file's text is packed in. A workbook's sheet is unpacked as rows of separated cells.
enum class Container : uint8_t { kNone, kGzip, kZstd, kBzip2, kXz, kZip, kWorkbook };

/// How a text file is packed and encoded, and how it divides into records and cells.
struct Dialect {
  Container container = Container::kNone;
  std::string member;        ///< The sheet's path within a workbook.
  uint32_t sheet_width = 0;  ///< The number of columns in the sheet.
  char sheet_decimal = '.';  ///< The decimal mark that the sheet's numbers are unpacked with.
  std::string encoding;      ///< Empty for UTF-8.
  char newline = '\n';
  char separator = ',';
  char quote = '\0';
  bool backslash_escapes = false;
  uint32_t fields_per_record = 0;
  /// The header line as the file has it, so that repeats of it can be skipped. Empty if such a line could be data.
  std::string header;
  bool has_json_values = false;      ///< A record is one JSON value, on any number of lines.
  uint64_t end_offset = UINT64_MAX;  ///< The offset at which the data ends, if a row of totals follows.

  void fields(auto& archive) {
    archive(container, member, sheet_width, sheet_decimal, encoding, newline, separator, quote, backslash_escapes,
            fields_per_record, header, has_json_values, end_offset);
  }
};

/// A position in a file's unpacked UTF-8 text.
struct TextPosition {
  uint64_t offset = 0;
  uint64_t line = 1;

  void fields(auto& archive) { archive(offset, line); }
};

/// The result of probing one file. It is cached by the file's contents.
struct FileLayout {
  struct Warning {
    std::string code;
    std::string message;  ///< The caller puts the file's name in front.

    void fields(auto& archive) { archive(code, message); }
  };

  Format format = Format::kCsv;
  Dialect dialect;
  std::vector<FileColumn> columns;
  uint64_t width = 0;  ///< The column count that sets block and partition sizes.
  bool has_rows = false;
  uint64_t partitions = 0;           ///< 0 for a stream, which can only be read from its start.
  std::vector<TextPosition> starts;  ///< Where each partition of a text file starts. A stream has only the first.
  uint64_t reader_bytes = 0;         ///< The memory that a reader of this file needs.
  uint64_t metadata_bytes = 0;       ///< The part of `reader_bytes` that a parsed Parquet footer takes.
  uint64_t long_row_bytes = 0;       ///< What the longest rows may need beyond `reader_bytes`.
  bool has_long_values = false;      ///< Some large Parquet column chunk averages several KiB a row.
  /// Whether other programs read all of this Parquet file's types and encodings as Arrow does.
  bool is_portable = true;
  bool has_page_checksums = false;
  bool is_end_unseen = false;         ///< The file is a CSV stream too long for the probe to look for a row of totals.
  uint64_t likely_rows = UINT64_MAX;  ///< The exact or estimated number of rows, or UINT64_MAX if it is unknown.
  uint64_t row_bytes = 0;             ///< A row's typical size.
  std::vector<Warning> warnings;

  void fields(auto& archive) {
    archive(format, dialect, columns, width, has_rows, partitions, starts, reader_bytes, metadata_bytes, long_row_bytes,
            has_long_values, is_portable, has_page_checksums, is_end_unseen, likely_rows, row_bytes, warnings);
  }
};

/// Sets the ListRole of a list column whose `item_type` is known. `length` is the length that the first rows' lists
/// share, or 0 if they differ.
void set_list_role(FileColumn& list, size_t length);

/// Trims the columns' names, names the unnamed ones and numbers duplicates. Throws if there are too many columns.
void make_names_unique(const std::string& file_name, FileLayout& layout);

}  // namespace headrace
