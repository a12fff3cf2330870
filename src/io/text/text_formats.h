// The probe and the reader of each text format: CSV, JSON, LIBSVM and Vowpal Wabbit.
#pragma once

#include "io/source_reader.h"
#include "io/text/shortcuts.h"

namespace headrace {

/// The memory for a column's profile or converter, and for its state in the parser.
inline constexpr uint64_t kBytesPerTextColumn = 1024;

/// The state of a text file that is being probed. `layout.dialect` already has the container, encoding and line end.
struct TextProbe {
  Context& context;
  const SourceFile& file;
  const ReadOptions& options;
  TextChunk head;      ///< The file's first lines.
  TextPosition start;  ///< The position of `head`. A probe moves it to the first record of data.
  FileLayout& layout;
  bool needs_names_only = false;  ///< If set, `scan` stops after the first chunk.

  /// Where every kMarkRecords-th record starts, as far as `scan` has seen all records. Partitions start at such marks.
  std::vector<TextPosition> marks;
  static constexpr size_t kMarkRecords = 1024;
  uint64_t passed_over = 0;  ///< The number of records that `scan` has not visited so far.
  std::string tail;          ///< The end of the text, once `scan` has reached it.

  /// Calls `visit(record, line)` for each record from `start` on, until it returns false. If `matters` is given,
  /// records for which it was false at any time before may be passed over.
  void scan(const std::function<bool(std::string_view, uint64_t)>& visit, const Shortcuts::Matters& matters = {});
};

// Each probe fills in the layout's dialect and columns.

void probe_csv(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_csv(ReadJob job);

/// Whether `text` starts as JSON Lines, a JSON list of objects, or a series of indented objects.
[[nodiscard]] bool starts_as_json(std::string_view text);
/// Whether JSON `text` is a list or a series of indented objects, so that its records are not lines.
[[nodiscard]] bool has_json_values(std::string_view text);
void probe_json(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_json(ReadJob job);

/// Returns kLibsvm or kVw if `first_line` looks like that format.
[[nodiscard]] std::optional<Format> detect_sparse_format(std::string_view first_line);
void probe_sparse_text(TextProbe& probe);
[[nodiscard]] std::unique_ptr<SourceReader> open_sparse_text(ReadJob job);

}  // namespace headrace
