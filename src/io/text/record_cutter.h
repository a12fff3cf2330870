#pragma once

#include "io/text/text_stream.h"

namespace headrace {

/// One record at the start of some text.
struct RecordExtent {
  size_t size = 0;  ///< With its line end.
  uint32_t lines = 1;
  bool complete = false;  ///< Its end was found.
  bool blank = false;
  bool irregular = false;  ///< Its quoting is not as RFC 4180 has it.
  bool open_quote = false;
};

[[nodiscard]] RecordExtent measure_record(std::string_view text, const Dialect& dialect);

/// Whether a record of several lines looks like as many whole rows, joined by two stray quotes. Text has commas often
/// and tabs seldom, so the former take more evidence.
[[nodiscard]] bool joins_whole_rows(std::string_view record, const Dialect& dialect);

/// Whole records, as UTF-8. Blank lines are among them, but do not count.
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
    std::string_view record = rest.substr(0, extent.size - (extent.complete && !dialect.has_json_values ? 1 : 0));
    while (record.ends_with('\r')) record.remove_suffix(1);
    if (!extent.blank) visit(record, line);
    line += extent.lines;
    rest.remove_prefix(extent.size);
  }
}

/// What parsing that much text takes beside the text itself, in the worst case.
[[nodiscard]] constexpr uint64_t parsing_bytes(Format format, uint64_t text_bytes) {
  return (format == Format::kJson ? 16 : 6) * text_bytes;
}

/// Cuts a text file into chunks of whole records, counting lines as it goes.
class RecordCutter {
 public:
  RecordCutter(const SourceFile& file, const Dialect& dialect, TextPosition start);

  [[nodiscard]] TextPosition position() const { return position_; }
  /// For a seekable file.
  void seek(TextPosition position);
  /// At most `most` records and some hundreds of KiB, valid until the next call. It has no records only at the end.
  /// It ends with the record that reaches `end_offset`.
  TextChunk next(size_t most, uint64_t end_offset = UINT64_MAX);
  /// Passes over `count` records. Returns how many there were.
  size_t skip(size_t count);
  [[nodiscard]] bool at_end();
  /// As TextStream's. Unless the file is seekable, nothing can be read afterwards.
  [[nodiscard]] std::string tail() { return stream_.tail(); }

 private:
  TextChunk cut(size_t most, uint64_t end_offset = UINT64_MAX);
  bool refill();
  [[nodiscard]] std::string_view unread() const { return std::string_view(buffer_).substr(begin_, end_ - begin_); }

  const SourceFile& file_;
  const Dialect& dialect_;
  TextStream stream_;
  TextPosition position_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace headrace
