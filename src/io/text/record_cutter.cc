#include "io/text/record_cutter.h"

#include <algorithm>

#include "values/limits.h"

namespace headrace {
namespace {

constexpr size_t kChunkBytes = 192 * kKiB;
constexpr size_t kNone = std::string_view::npos;

/// Returns the offset of the quote that closes the cell whose text starts at `from`, or kNone.
size_t closing_quote(std::string_view text, size_t from, const Dialect& dialect, RecordExtent& extent) {
  for (size_t at = from; at < text.size(); ++at) {
    const char c = text[at];
    if (c == dialect.quote) {
      if (at + 1 == text.size() || text[at + 1] != dialect.quote) return at;
      ++at;
    } else if (c == '\\' && dialect.backslash_escapes) {
      extent.irregular = true;
      at += at + 1 < text.size() && text[at + 1] != dialect.newline ? 1 : 0;
    } else if (c == dialect.newline) {
      ++extent.lines;
    }
  }
  return kNone;
}

/// Measures one value of a JSON list, or of a file of indented objects. The text between two values counts as a blank
/// record.
RecordExtent measure_json_value(std::string_view text) {
  constexpr std::string_view kBetweenValues = " \t\r\n,[]";
  RecordExtent extent{.size = std::min(text.find_first_not_of(kBetweenValues), text.size())};
  extent.blank = extent.complete = extent.size > 0;
  int depth = 0;
  for (bool is_in_string = false; !extent.complete && extent.size < text.size(); ++extent.size) {
    const char c = text[extent.size];
    if (is_in_string && c == '\\' && extent.size + 1 < text.size()) {
      ++extent.size;
    } else if (c == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string) {
      if (c == '{') ++depth;
      if (c == '}') --depth;
      extent.complete = depth <= 0 && (c == '}' || c == ',' || c == '\n');
    }
  }
  extent.lines = static_cast<uint32_t>(std::ranges::count(text.substr(0, extent.size), '\n'));
  return extent;
}

}  // namespace

bool joins_whole_rows(std::string_view record, const Dialect& dialect) {
  size_t lines = 0;
  for (size_t start = 0, end = 0; start < record.size(); start = end + 1, ++lines) {
    end = std::min(record.find(dialect.newline, start), record.size());
    if (std::ranges::count(record.substr(start, end - start), dialect.separator) + 1 != dialect.fields_per_record)
      return false;
  }
  const size_t separators = (lines - 1) * (dialect.fields_per_record - 1);
  return lines > 1 && separators >= (dialect.separator == '\t' ? 1 : 8);
}

RecordExtent measure_record(std::string_view text, const Dialect& dialect) {
  if (dialect.has_json_values) return measure_json_value(text);
  RecordExtent extent;
  size_t end = std::min(text.find(dialect.newline), text.size());
  size_t at = dialect.quote == '\0' ? kNone : text.substr(0, end).find(dialect.quote);
  while (at < end) {
    // A quote opens a cell only at its start, though padding may come first.
    size_t start = at;
    while (start > 0 && text[start - 1] == ' ' && dialect.separator != ' ') --start;
    if (start == 0 || text[start - 1] == dialect.separator) {
      extent.irregular |= start != at;
      at = closing_quote(text, at + 1, dialect, extent);
      if (at == kNone) return {.size = text.size(), .lines = extent.lines, .irregular = true, .open_quote = true};
      if (at > end) end = std::min(text.find(dialect.newline, at), text.size());
      extent.irregular |= at + 1 < end && text[at + 1] != dialect.separator && text[at + 1] != '\r';
    }
    // The next quote usually follows the separator directly, which saves a search.
    const bool is_next_quote_close = at + 2 < end && text[at + 1] != dialect.quote && text[at + 2] == dialect.quote;
    at = is_next_quote_close ? at + 2 : text.substr(0, end).find(dialect.quote, at + 1);
  }
  extent.irregular |= extent.lines > 1 && joins_whole_rows(text.substr(0, end), dialect);
  extent.complete = end < text.size();
  extent.size = end + (extent.complete ? 1 : 0);
  // The control character is the end-of-file mark of DOS.
  extent.blank = std::ranges::all_of(text.substr(0, end), [](char c) { return c == ' ' || c == '\r' || c == '\x1a'; });
  return extent;
}

RecordCutter::RecordCutter(const SourceFile& file, const Dialect& dialect, TextPosition start)
    : file_(file), dialect_(dialect), stream_(file, dialect) {
  seek(start);
}

void RecordCutter::seek(TextPosition position) {
  stream_.seek(position.offset);
  position_ = position;
  begin_ = end_ = 0;
}

TextChunk RecordCutter::next(size_t max_records, uint64_t end_offset) {
  const TextChunk chunk = cut(max_records, end_offset);
  check_utf8(chunk.text, file_.source().name, chunk.first_line, dialect_.newline);
  return chunk;
}

size_t RecordCutter::skip(size_t count, uint64_t end_offset) {
  size_t done = 0;
  while (done < count && (done == 0 || position_.offset < end_offset)) {
    const size_t step = cut(count - done, end_offset).records;
    if (step == 0) break;
    done += step;
  }
  return done;
}

void RecordCutter::skip_line() {
  refill();
  const size_t size = unread().find(dialect_.newline) + 1;
  begin_ += size;
  position_.offset += size;
}

bool RecordCutter::at_end() {
  const TextChunk chunk = cut(1);
  begin_ -= chunk.text.size();
  position_ = {position_.offset - chunk.text.size(), chunk.first_line};
  return chunk.records == 0;
}

TextChunk RecordCutter::cut(size_t max_records, uint64_t end_offset) {
  TextChunk chunk{{}, 0, position_.line, false};
  size_t size = 0;
  bool ended = false;
  while (chunk.records < max_records) {
    const bool is_full = size >= kChunkBytes || position_.offset >= end_offset;
    if (is_full && chunk.records > 0) break;
    const RecordExtent extent = measure_record(unread().substr(size), dialect_);
    has_met_long_row_ |= extent.size > kChunkBytes / 2;
    if (extent.size > kMaxRowBytes) {
      throw Error(ErrorKind::kData, "row_too_long",
                  formatted("{}, line {}: the row is longer than the limit of {}", file_.source().name, position_.line,
                            format_bytes(kMaxRowBytes)),
                  extent.open_quote ? "A quote opens there and does not close. Fix it, or pass [--quote none]."_msg
                                    : "Check the file's line ends. Parquet can hold larger cells.");
    }
    if (!extent.complete && !ended) {
      if (chunk.records > 0) break;
      ended = !refill();
      continue;
    }
    if (extent.size == 0) break;
    position_ = {position_.offset + extent.size, position_.line + extent.lines};
    if (extent.blank && chunk.records == 0) {
      begin_ += extent.size;
      chunk.first_line = position_.line;
      continue;
    }
    size += extent.size;
    chunk.records += extent.blank ? 0 : 1;
    chunk.irregular |= extent.irregular;
  }
  chunk.text = unread().substr(0, size);
  begin_ += size;
  return chunk;
}

bool RecordCutter::refill() {
  std::ranges::copy(unread(), buffer_.begin());
  end_ -= std::exchange(begin_, 0);
  // Doubling keeps the cost of measuring one long row repeatedly in proportion to the row's length.
  const size_t min_bytes =
      std::clamp<uint64_t>(file_.source().size() * 4, 64, std::max(2 * kChunkBytes, file_.read_size()));
  if (buffer_.size() < std::max(min_bytes, 2 * end_)) {
    const size_t size = std::max(min_bytes, std::min(2 * end_, kMaxRowBytes + kChunkBytes));
    file_.memory().hold(ReadMemory::Use::kText, 2 * size);  // Both buffers exist during the resize.
    buffer_.resize(size);
  }
  const size_t before = end_;
  while (end_ < buffer_.size()) {
    const size_t count = stream_.read(std::span(buffer_).subspan(end_));
    if (count == 0) break;
    end_ += count;
  }
  return end_ > before;
}

}  // namespace headrace
