#pragma once

#include "io/source_reader.h"
#include "io/text/record_cutter.h"

namespace headrace {

/// A column's profile or its converter, and its place in the parser.
inline constexpr uint64_t kBytesPerTextColumn = 1024;

/// A text file that is being probed. `layout.dialect` has its container, encoding and line end.
struct TextProbe {
  Context& context;
  const SourceFile& file;
  const ReadOptions& options;
  TextChunk head;      ///< Its first lines.
  TextPosition start;  ///< Of `head`. A probe moves it to the first record of data.
  FileLayout& layout;
  bool needs_names_only = false;  ///< Then `scan` ends with the first records.

  /// Where every kMarkRecords-th record starts, as far as `scan` has come. Partitions start at such marks.
  std::vector<TextPosition> marks;
  static constexpr size_t kMarkRecords = 1024;
  std::string tail;  ///< The last of the text, once `scan` has come to the end.

  /// Calls `visit(record, line)` for each record from `start` on, until it returns false.
  void scan(const std::function<bool(std::string_view, uint64_t)>& visit);
};

// Each probe fills in the dialect and the columns.

void probe_csv(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_csv(ReadJob job);

/// JSON Lines, a JSON list of objects, or indented objects one after another.
[[nodiscard]] bool starts_as_json(std::string_view text);
/// For such a text: whether it is of the last two kinds, whose records are not lines.
[[nodiscard]] bool has_json_values(std::string_view text);
void probe_json(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_json(ReadJob job);

/// LIBSVM and Vowpal Wabbit text.
[[nodiscard]] std::optional<Format> detect_sparse_format(std::string_view first_line);
void probe_sparse_text(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_sparse_text(ReadJob job);

}  // namespace headrace
