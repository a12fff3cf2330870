#include "io/probe.h"

#include "io/columnar/arrow_columns.h"
#include "io/columnar/columnar_formats.h"
#include "io/sample.h"
#include "io/source/file_names.h"
#include "io/text/text_formats.h"
#include "io/unpack/containers.h"
#include "io/unpack/workbook.h"
#include "values/limits.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadBytes = 256 * kKiB;
constexpr uint64_t kDecompressionBytes = 10 * kMiB;
constexpr size_t kNone = std::string_view::npos;

Error refusal(const Source& source, const std::string& what, const std::string& remedy) {
  return {ErrorKind::kData, "unsupported_format", formatted("{} is {}", source.name, what), remedy};
}

/// Returns the format that --format names or, without that option, the one that the file's extension names.
std::optional<Format> named_format(const std::string& name, const ReadOptions& options) {
  using enum Format;
  static const std::map<std::string, Format> kFormats{
      {"parquet", kParquet}, {"parq", kParquet}, {"pq", kParquet},  {"arrow", kArrow}, {"arrows", kArrow},
      {"feather", kArrow},   {"ipc", kArrow},    {"orc", kOrc},     {"csv", kCsv},     {"tsv", kCsv},
      {"psv", kCsv},         {"jsonl", kJson},   {"ndjson", kJson}, {"json", kJson},   {"libsvm", kLibsvm},
      {"svmlight", kLibsvm}, {"svm", kLibsvm},   {"vw", kVw}};
  const auto found = kFormats.find(options.format.empty() ? format_ending(name) : options.format);
  return found == kFormats.end() ? std::nullopt : std::optional(found->second);
}

/// Checks ORC's trailer, since a CSV may start with "ORC" too. An ORC file ends in "ORC" and one byte of length.
bool ends_as_orc(const SourceFile& file) {
  std::string end(4, '\0');
  std::ignore = file.read(std::max<uint64_t>(file.source().size(), end.size()) - end.size(),
                          std::as_writable_bytes(std::span(end)));
  return end.starts_with("ORC") && end.back() != '\n';
}

/// Reads up to `size` bytes of text from `offset`.
std::string read_text(const SourceFile& file, const Dialect& dialect, uint64_t offset, size_t size) {
  TextStream stream(file, dialect);
  stream.seek(offset);
  std::string text(TextStream::is_seekable(dialect) ? std::min<uint64_t>(size, file.source().size()) : size, '\0');
  size_t filled = 0;
  while (filled < text.size()) {
    const size_t count = stream.read(std::span(text).subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  text.resize(filled);
  return text;
}

/// Reads whole lines from `offset`: a few hundred KiB, or more if that is needed to get a few lines.
std::string read_head(const SourceFile& file, const Dialect& dialect, uint64_t offset) {
  for (size_t size = kHeadBytes;; size *= 8) {
    // The head stays in memory while the file is scanned, and detection splits it into lines and cells.
    file.memory().hold(ReadMemory::Use::kMetadata, 6 * std::min<uint64_t>(size, kMaxRowBytes));
    std::string head = read_text(file, dialect, offset, std::min(size, kMaxRowBytes));
    if (head.size() < std::min(size, kMaxRowBytes)) return head;
    if (std::ranges::count(head, dialect.newline) < 4 && size < kMaxRowBytes) continue;
    head.resize(head.rfind(dialect.newline) + 1);
    // This throws the error for a row that is too long.
    if (head.empty()) std::ignore = RecordCutter(file, dialect, {offset, 1}).next(1);
    return head;
  }
}

Format detect_line_format(std::string_view head) {
  head = without_leading_space(head);
  while (head.starts_with('#') && head.find('\n') != kNone) head.remove_prefix(head.find('\n') + 1);
  return detect_sparse_format(head.substr(0, head.find_first_of("\r\n"))).value_or(Format::kCsv);
}

void skip_records(RecordCutter& cutter, Shortcuts& shortcuts, size_t count) {
  while (true) {
    count -= shortcuts.take(cutter, count);
    const size_t skipped = cutter.skip(count, shortcuts.next_offset());
    if (skipped == 0) return;
    count -= skipped;
  }
}

/// Finds where each partition starts, so that partitions can be read in any order. A stream records only its first.
void find_partitions(const TextProbe& probe) {
  FileLayout& layout = probe.layout;
  RecordCutter cutter(probe.file, layout.dialect, probe.start);
  layout.has_rows = !layout.columns.empty() && !cutter.at_end();
  if (!TextStream::is_seekable(layout.dialect) || probe.file.source().remote) {
    layout.starts.push_back(probe.start);
    return;
  }
  const size_t step = partition_rows(layout.width) / TextProbe::kMarkRecords;
  size_t mark = 0;
  for (; layout.has_rows && mark + step < probe.marks.size(); mark += step) layout.starts.push_back(probe.marks[mark]);
  if (mark > 0) cutter.seek(probe.marks[mark]);
  Shortcuts shortcuts(probe.context, probe.file, layout.dialect);
  while (layout.has_rows && !cutter.at_end()) {
    layout.starts.push_back(cutter.position());
    skip_records(cutter, shortcuts, partition_rows(layout.width));
    probe.context.check_cancelled();
  }
  layout.partitions = layout.starts.size();
}

/// Returns what a reader may need for the longest rows, beyond `reader_bytes`. If the file has partitions, the probe
/// has read every record, so the size of its buffer bounds the longest.
uint64_t long_row_bytes(const SourceFile& file, const FileLayout& layout) {
  const uint64_t longest = layout.partitions > 0 ? file.memory().held(ReadMemory::Use::kText) / 2
                                                 : std::min<uint64_t>(kMaxRowBytes, 100 * file.source().size());
  if (longest <= 2 * kHeadBytes) return 0;
  return (2 + kKeptCopies + kSparseCopies * kSparseBytesPerChar) * longest + parsing_bytes(layout.format, longest);
}

/// Detects the encoding and the line end, and returns the first few hundred KiB. Throws if the file is not text.
std::string detect_text(const SourceFile& file, const ReadOptions& options, Dialect& dialect) {
  const Source& source = file.source();
  std::string start = read_text(file, dialect, 0, 16 * kKiB);
  if (start.starts_with("PAR1") || start.starts_with("ARROW1") || start.starts_with("PK\x03\x04"))
    throw refusal(source, "a compressed Parquet, Arrow, zip or .xlsx file", "Decompress it first.");
  refuse_unread_format(source, start);
  dialect.encoding = encoding_of(start, options.encoding);
  start = read_text(file, dialect, 0, kHeadBytes);
  const auto controls = static_cast<size_t>(
      std::ranges::count_if(start, [](char c) { return static_cast<unsigned char>(c) < '\t' && c != '\x01'; }));
  if (controls * 64 > start.size() && start.find('\0') != kNone) {
    throw refusal(
        source, "not text, nor Parquet, ORC or Arrow",
        "Convert it to one of those. For UTF-16 without a byte order mark, pass [--encoding utf-16le] or utf-16be."_msg);
  }
  // In a file whose lines end in \r, a quoted cell may still hold a \n.
  const size_t first_return = start.find('\r');
  const bool ends_in_return = first_return < start.find('\n') && start.find("\r\n") == kNone &&
                              std::ranges::count(start, '\r') >= std::ranges::count(start, '\n');
  dialect.newline = ends_in_return ? '\r' : '\n';
  return start;
}

/// Returns the first whole lines after those that --skip-rows skips, and moves `position` to them.
std::string read_head_below_titles(const SourceFile& file, const ReadOptions& options, const Dialect& dialect,
                                   TextPosition& position) {
  std::string head = read_head(file, dialect, position.offset);
  for (; position.line <= options.skip_rows.value_or(0) && !head.empty(); ++position.line) {
    const size_t size = std::min(head.find(dialect.newline), head.size() - 1) + 1;
    position.offset += size;
    head.erase(0, size);
    if (head.empty()) head = read_head(file, dialect, position.offset);
  }
  check_utf8(head, file.source().name, position.line, dialect.newline);
  return head;
}

/// Fills in the format, and the parts of the dialect that all text formats share. Returns the first text, and sets
/// `start` to its position.
std::string open_text(const SourceFile& file, const ReadOptions& options, FileLayout& layout, TextPosition& start) {
  Dialect& dialect = layout.dialect;
  if (dialect.container == Container::kWorkbook) {
    choose_sheet(file, options, dialect);
    return read_head_below_titles(file, options, dialect, start);
  }
  const std::string first = detect_text(file, options, dialect);
  start.offset = first.starts_with("\ufeff") ? 3 : 0;
  const std::string_view text = std::string_view(first).substr(start.offset);
  const std::optional<Format> named =
      named_format(dialect.container == Container::kZip ? only_data_member(file) : file.source().name, options);
  // A JSON list may be one line, of any length.
  dialect.has_json_values =
      named.value_or(Format::kJson) == Format::kJson && starts_as_json(text) && has_json_values(text);
  const std::string head =
      dialect.has_json_values ? std::string(text) : read_head_below_titles(file, options, dialect, start);
  layout.format = named.value_or(starts_as_json(head) ? Format::kJson : detect_line_format(head));
  return head;
}

void probe_columns(TextProbe& probe) {
  switch (probe.layout.format) {
    case Format::kCsv: probe_csv(probe); break;
    case Format::kJson: probe_json(probe); break;
    default: probe_sparse_text(probe);
  }
}

void probe_text(Context& context, const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  const Source& source = file.source();
  const Dialect& dialect = layout.dialect;
  TextPosition start;
  const std::string head = open_text(file, options, layout, start);
  TextProbe probe{context, file, options, {head, 0, start.line}, start, layout};
  const size_t lines = std::ranges::count(head, dialect.has_json_values ? '{' : dialect.newline) + 1;
  const size_t words_per_line = is_sparse_text(layout.format) ? std::ranges::count(head, ' ') / lines : 0;
  probe_columns(probe);
  make_names_unique(source.name, layout);
  layout.width = layout.columns.size() + words_per_line;
  layout.row_bytes = head.size() / lines + 1;
  if (TextStream::is_seekable(dialect)) layout.likely_rows = source.size() / layout.row_bytes + 1;
  find_partitions(probe);
  layout.reader_bytes = probe_bytes(source) + layout.columns.size() * kBytesPerTextColumn +
                        (dialect.container == Container::kNone ? 0 : kDecompressionBytes) +
                        file.memory().held(ReadMemory::Use::kUnpacking);
  layout.long_row_bytes = long_row_bytes(file, layout);
}

void probe_columnar(const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  switch (layout.format) {
    case Format::kParquet: probe_parquet(file, options, layout); break;
    case Format::kOrc: probe_orc(file, options, layout); break;
    default: probe_ipc(file, options, layout);
  }
}

std::shared_ptr<arrow::Schema> columnar_schema(const SourceFile& file, Format format) {
  if (format == Format::kParquet) return parquet_outline(file).first;
  return format == Format::kOrc ? orc_schema(file) : ipc_schema(file);
}

}  // namespace

void TextProbe::scan(const std::function<bool(std::string_view, uint64_t)>& visit, const Shortcuts::Matters& matters) {
  RecordCutter cutter(file, layout.dialect, start);
  std::optional<Shortcuts> shortcuts;
  if (matters) shortcuts.emplace(context, file, layout.dialect, matters);
  size_t records = 0;
  for (bool going = true; going; context.check_cancelled()) {
    if (shortcuts) passed_over += shortcuts->take(cutter, SIZE_MAX);
    const TextPosition position = cutter.position();
    const TextChunk chunk =
        cutter.next(kMarkRecords - records % kMarkRecords, shortcuts ? shortcuts->next_offset() : UINT64_MAX);
    file.memory().hold(ReadMemory::Use::kParsing,
                       parsing_bytes(layout.format, chunk.text.size()) + layout.columns.size() * kBytesPerTextColumn);
    going = chunk.records > 0;
    if (!going) tail = cutter.tail();
    if (going && passed_over == 0 && records % kMarkRecords == 0) marks.push_back(position);
    records += chunk.records;
    for_each_record(chunk, layout.dialect,
                    [&](std::string_view record, uint64_t line) { going = going && visit(record, line); });
    going &= !needs_names_only;
  }
}

uint64_t probe_bytes(const Source& source) {
  if (source.held) return kMiB;
  // This covers a chunk of ordinary rows and its parsed cells. Longer rows are charged when they are read.
  return std::min<uint64_t>(6 * kMiB, source.size() * 32) + (source.remote ? 18 * kMiB : 2 * kMiB);
}

std::optional<Format> columnar_format(const SourceFile& file, const ReadOptions& options) {
  const Source& source = file.source();
  if (source.held) return Format::kArrow;
  if (container_of(file) != Container::kNone) return std::nullopt;
  const std::string magic = file.head(16);
  std::optional<Format> format = named_format(source.name, options);
  if (magic.starts_with("ORC") && !format && ends_as_orc(file)) format = Format::kOrc;
  if (magic.starts_with("PAR1") && (format != Format::kCsv || magic.find('\x15') != kNone)) format = Format::kParquet;
  if (magic.starts_with("ARROW1\0\0"sv) || magic.starts_with("\xff\xff\xff\xff")) format = Format::kArrow;
  return format && is_columnar(*format) ? format : std::nullopt;
}

FileLayout probe_file(Context& context, const Source& source, const ReadOptions& options) {
  FileLayout layout;
  if (source.size() == 0) return layout;
  const SourceFile file(context, source, probe_bytes(source));
  file.with_file_errors([&] {
    const std::optional<Format> format = columnar_format(file, options);
    if (!format) {
      layout.dialect.container = container_of(file);
      probe_text(context, file, options, layout);
      return;
    }
    layout.format = *format;
    probe_columnar(file, options, layout);
    make_names_unique(source.name, layout);
    layout.width = layout.columns.size();
    if (const size_t sampled = source.sampled_partitions.size(); sampled > 0 && layout.partitions > 0)
      layout.partitions = sampled;
  });
  if (!source.remote) file.check_unchanged();
  return layout;
}

std::vector<std::string> peek_column_names(Context& context, const Source& source, const ReadOptions& options) {
  FileLayout layout;
  if (source.size() == 0) return {};
  const SourceFile file(context, source, probe_bytes(source));
  file.with_file_errors([&] {
    if (const std::optional<Format> format = columnar_format(file, options)) {
      layout.columns = columns_of(*columnar_schema(file, *format));
      return;
    }
    layout.dialect.container = container_of(file);
    TextPosition start;
    const std::string head = open_text(file, options, layout, start);
    TextProbe probe{context, file, options, {head, 0, start.line}, start, layout, true};
    probe_columns(probe);
  });
  std::vector<std::string> names;
  for (const FileColumn& item : layout.columns) names.emplace_back(trim(item.column.name));
  return names;
}

Digest reading_digest(const ReadOptions& options) {
  const auto number = [](const auto& option) { return option ? static_cast<int64_t>(*option) : int64_t{-1}; };
  return digest_of(options.format, number(options.separator), number(options.quote), number(options.header),
                   number(options.skip_rows), options.encoding, number(options.decimal), number(options.thousands),
                   options.nulls.has_value(), options.nulls.value_or(std::vector<std::string>()), options.date_order,
                   options.skip_blank_rows.value_or(true), options.skip_bad_rows, options.date_formats, options.sheet,
                   options.keeps_totals_row, options.learned);
}

std::shared_ptr<arrow::Schema> stored_schema(const ReadJob& job) {
  if (!is_columnar(job.layout.format)) return nullptr;
  const SourceFile file(job.context, job.source);
  return file.with_file_errors([&] { return columnar_schema(file, job.layout.format); });
}

std::unique_ptr<SourceReader> open_reader(ReadJob job) {
  const std::vector<size_t>& sampled = job.source.sampled_partitions;
  switch (job.layout.format) {
    case Format::kParquet: return narrowed(open_parquet(std::move(job)), sampled);
    case Format::kArrow: return narrowed(open_ipc(std::move(job)), sampled);
    case Format::kOrc: return narrowed(open_orc(std::move(job)), sampled);
    case Format::kCsv: return open_csv(std::move(job));
    case Format::kJson: return open_json(std::move(job));
    default: return open_sparse_text(std::move(job));
  }
}

}  // namespace headrace
