// Finds the record boundaries in a text file, and cuts the file into chunks of whole records.
#pragma once

#include "io/text/text_stream.h"

namespace headrace {

/// The size and form of the first record in some text.
struct RecordExtent {
  size_t size = 0;  ///< In bytes, including the line end.
  uint32_t lines = 1;
  bool complete = false;  ///< The record's end was found.
  bool blank = false;
  bool irregular = false;  ///< The record's quoting departs from RFC 4180.
  bool open_quote = false;
};

[[nodiscard]] RecordExtent measure_record(std::string_view text, const Dialect& dialect);

/// Whether a record of several lines looks like that many whole rows, joined by two stray quotes. Free text often has
/// commas and seldom tabs, so a comma-separated file needs more evidence.
[[nodiscard]] bool joins_whole_rows(std::string_view record, const Dialect& dialect);

/// Whole records, as UTF-8. The text may have blank lines, which do not count as records.
struct TextChunk {
  std::string_view text;
  size_t records = 0;
  uint64_t first_line = 1;
  bool irregular = false;
};

/// Calls `visit(record, line)` for each record that is not blank, without its line end.
void for_each_record(const TextChunk& chunk, const Dialect& dialect, auto visit) {
  uint64_t line = chunk.first_line;
  for (std::string_view rest = chunk.text; !rest.empty();) {
    const RecordExtent extent = measure_record(rest, dialect);
    const bool has_line_end = extent.complete && !dialect.has_json_values;
    std::string_view record = rest.substr(0, extent.size - (has_line_end ? 1 : 0));
    while (record.ends_with('\r')) record.remove_suffix(1);
    if (!extent.blank) visit(record, line);
    line += extent.lines;
    rest.remove_prefix(extent.size);
  }
}

/// Returns the most memory that parsing `text_bytes` of text takes, beyond the text itself.
[[nodiscard]] constexpr uint64_t parsing_bytes(Format format, uint64_t text_bytes) {
  return (format == Format::kJson ? 16 : 6) * text_bytes;
}

/// Cuts a text file into chunks of whole records, counting lines as it goes.
class RecordCutter {
 public:
  RecordCutter(const SourceFile& file, const Dialect& dialect, TextPosition start);

  [[nodiscard]] TextPosition position() const { return position_; }
  /// Moves to `position`. Unless the file is seekable, that must not be behind what has been read.
  void seek(TextPosition position);
  /// Returns at most `max_records` records and a few hundred KiB, valid until the next call. The chunk is empty only at
  /// the end of the file. It stops after the record that reaches `end_offset`.
  TextChunk next(size_t max_records, uint64_t end_offset = UINT64_MAX);
  /// Skips up to `count` records, and returns how many there were. It stops as `next` does at `end_offset`.
  size_t skip(size_t count, uint64_t end_offset = UINT64_MAX);
  /// Moves past the next line end, without regard to quotes, if one is near.
  void skip_line();
  [[nodiscard]] bool has_met_long_row() const { return has_met_long_row_; }
  [[nodiscard]] bool at_end();
  /// Returns the end of the text, as TextStream::tail does. Unless the file is seekable, nothing can be read
  /// afterwards.
  [[nodiscard]] std::string tail() { return stream_.tail(); }

 private:
  TextChunk cut(size_t max_records, uint64_t end_offset = UINT64_MAX);
  bool refill();
  [[nodiscard]] std::string_view unread() const { return std::string_view(buffer_).substr(begin_, end_ - begin_); }

  const SourceFile& file_;
  const Dialect& dialect_;
  TextStream stream_;
  TextPosition position_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool has_met_long_row_ = false;
};

}  // namespace headrace
