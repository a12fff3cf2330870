#include "io/probe.h"

#include "io/columnar/columnar_formats.h"
#include "io/limits.h"
#include "io/sample.h"
#include "io/source/discovery.h"
#include "io/text/text_formats.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadBytes = 256 * kKiB;
constexpr uint64_t kDecompressionBytes = 10 * kMiB;
constexpr size_t kNone = std::string_view::npos;

Error refusal(const Source& source, const std::string& what, const std::string& remedy) {
  return {ErrorKind::kData, "unsupported_format", formatted("{} is {}", source.name, what), remedy};
}

/// The format that --format, or else the name's ending, stands for.
std::optional<Format> named_format(const Source& source, const ReadOptions& options) {
  using enum Format;
  static const std::map<std::string, Format> kFormats{{"parquet", kParquet},
                                                      {"parq", kParquet},
                                                      {"pq", kParquet},
                                                      {"arrow", kArrow},
                                                      {"arrows", kArrow},
                                                      {"feather", kArrow},
                                                      {"ipc", kArrow},
                                                      {"csv", kCsv},
                                                      {"tsv", kCsv},
                                                      {"psv", kCsv},
                                                      {"jsonl", kJsonLines},
                                                      {"ndjson", kJsonLines},
                                                      {"json", kJsonLines},
                                                      {"libsvm", kLibsvm},
                                                      {"svmlight", kLibsvm},
                                                      {"svm", kLibsvm},
                                                      {"vw", kVw}};
  const auto found = kFormats.find(options.format.empty() ? format_ending(source.name) : options.format);
  return found == kFormats.end() ? std::nullopt : std::optional(found->second);
}

Compression detect_compression(const Source& source, std::string_view magic) {
  if (magic.starts_with("\x1f\x8b")) return Compression::kGzip;
  if (magic.starts_with("\x28\xb5\x2f\xfd")) return Compression::kZstd;
  if (magic.starts_with("BZh") && magic.size() > 4 && (magic.substr(4).starts_with("1AY&SY") || magic[4] == '\x17'))
    return Compression::kBzip2;
  if (magic.starts_with("PK\x03\x04") || magic.starts_with("\xd0\xcf\x11\xe0")) {
    throw refusal(source, "a ZIP archive or an Excel workbook", "Unpack it, or save the sheet as CSV.");
  }
  if (magic.starts_with("\xfd"
                        "7zXZ") ||
      magic.starts_with("\x04\x22\x4d\x18")) {
    throw refusal(source, "compressed with xz or LZ4", "Decompress it, or use gzip, zstd or bzip2.");
  }
  return Compression::kNone;
}

/// Up to `size` bytes of text from `offset`.
std::string read_text(const SourceFile& file, const Dialect& dialect, uint64_t offset, size_t size) {
  TextStream stream(file, dialect);
  stream.seek(offset);
  std::string text(TextStream::is_seekable(dialect) ? std::min<uint64_t>(size, file.source().size()) : size, '\0');
  size_t filled = 0;
  for (size_t count = 1; filled < text.size() && count > 0; filled += count)
    count = stream.read(std::span(text).subspan(filled));
  text.resize(filled);
  return text;
}

TextEncoding detect_encoding(std::string_view bytes, const ReadOptions& options) {
  if (options.encoding == "windows-1252") return TextEncoding::kWindows1252;
  if (options.encoding == "utf-8") return TextEncoding::kUtf8;
  if (options.encoding == "utf-16be") return TextEncoding::kUtf16Be;
  if (options.encoding == "utf-16le" || bytes.starts_with("\xff\xfe")) return TextEncoding::kUtf16Le;
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < bytes.size(); ++i) zeros.at(i % 2) += bytes[i] == '\0' ? 1 : 0;
  if (bytes.starts_with("\xfe\xff") || (zeros[0] * 4 > bytes.size() && zeros[1] * 16 < zeros[0]))
    return TextEncoding::kUtf16Be;
  return zeros[1] * 4 > bytes.size() && zeros[0] * 16 < zeros[1] ? TextEncoding::kUtf16Le : TextEncoding::kUtf8;
}

/// Whole lines from `offset`: some hundreds of KiB, and at least a few lines where they are long.
std::string read_head(const SourceFile& file, const Dialect& dialect, uint64_t offset) {
  for (size_t size = kHeadBytes;; size *= 8) {
    // The head stays while the file is scanned, and detection splits it into lines and cells.
    file.memory().hold(ReadMemory::Use::kMetadata, 6 * std::min<uint64_t>(size, kMaxRowBytes));
    std::string head = read_text(file, dialect, offset, std::min(size, kMaxRowBytes));
    if (head.size() < std::min(size, kMaxRowBytes)) return head;
    if (std::ranges::count(head, dialect.newline) < 4 && size < kMaxRowBytes) continue;
    head.resize(head.rfind(dialect.newline) + 1);
    if (head.empty()) std::ignore = RecordCutter(file, dialect, {offset, 1}).next(1);  // It explains the limit.
    return head;
  }
}

Format detect_text_format(std::string_view head) {
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.starts_with('{') || head.starts_with("[{") || head.starts_with("[\n")) return Format::kJsonLines;
  while (head.starts_with('#') && head.find('\n') != kNone) head.remove_prefix(head.find('\n') + 1);
  return detect_sparse_format(head.substr(0, head.find_first_of("\r\n"))).value_or(Format::kCsv);
}

/// Finds where each partition starts, so that they can be read in any order. A stream is only read from its start.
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
  while (layout.has_rows && !cutter.at_end()) {
    layout.starts.push_back(cutter.position());
    cutter.skip(partition_rows(layout.width));
    probe.context.check_cancelled();
  }
  layout.partitions = layout.starts.size();
}

/// What a reader may need for the longest rows, beyond `reader_bytes`. The probe has gone through all records of a file
/// that has partitions, so its buffer shows their size.
uint64_t long_row_bytes(const SourceFile& file, const FileLayout& layout) {
  const uint64_t longest = layout.partitions > 0 ? file.memory().held(ReadMemory::Use::kText) / 2
                                                 : std::min<uint64_t>(kMaxRowBytes, 100 * file.source().size());
  if (longest <= 2 * kHeadBytes) return 0;
  return (2 + kKeptCopies + kSparseCopies * kSparseBytesPerChar) * longest + parsing_bytes(layout.format, longest);
}

void probe_text(Context& context, const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  const Source& source = file.source();
  Dialect& dialect = layout.dialect;
  std::string start = read_text(file, dialect, 0, 16 * kKiB);
  if (start.starts_with("PAR1") || start.starts_with("ARROW1"))
    throw refusal(source, "a compressed Parquet or Arrow file", "Decompress it first.");
  dialect.encoding = detect_encoding(start, options);
  start = read_text(file, dialect, 0, kHeadBytes);
  const auto controls = static_cast<size_t>(
      std::ranges::count_if(start, [](char c) { return static_cast<unsigned char>(c) < '\t' && c != '\x01'; }));
  if (controls * 64 > start.size() && start.find('\0') != kNone) {
    throw refusal(source, "not text, nor Parquet or Arrow",
                  "Convert it to one of those, or pass --encoding if it is UTF-16.");
  }
  // In a file whose lines end in \r, a quoted cell may still hold a \n.
  const size_t first_return = start.find('\r');
  const bool ends_in_return = first_return < start.find('\n') && start.find("\r\n") == kNone &&
                              std::ranges::count(start, '\r') >= std::ranges::count(start, '\n');
  dialect.newline = ends_in_return ? '\r' : '\n';

  TextPosition position{start.starts_with("\ufeff") ? 3U : 0U, 1};
  std::string head = read_head(file, dialect, position.offset);
  for (; position.line <= options.skip_rows.value_or(0) && !head.empty(); ++position.line) {
    const size_t size = std::min(head.find(dialect.newline), head.size() - 1) + 1;
    position.offset += size;
    head.erase(0, size);
    if (head.empty()) head = read_head(file, dialect, position.offset);
  }
  std::string transcoded;
  TextProbe probe{context,  file,  options, {to_utf8(head, dialect.encoding, transcoded), 0, position.line},
                  position, layout};
  layout.format = named_format(source, options).value_or(detect_text_format(head));
  const size_t lines = std::ranges::count(head, dialect.newline) + 1;
  size_t words_per_line = 0;
  if (layout.format == Format::kCsv) {
    probe_csv(probe);
  } else if (layout.format == Format::kJsonLines) {
    probe_json_lines(probe);
  } else {
    probe_sparse_text(probe);
    words_per_line = std::ranges::count(head, ' ') / lines;
  }
  settle_names(source.name, layout);
  layout.width = layout.columns.size() + words_per_line;
  layout.row_bytes = head.size() / lines + 1;
  if (TextStream::is_seekable(dialect)) layout.most_rows = source.size() / layout.row_bytes + 1;
  layout.reader_bytes = probe_bytes(source) + layout.columns.size() * kBytesPerTextColumn +
                        (dialect.compression == Compression::kNone ? 0 : kDecompressionBytes);
  find_partitions(probe);
  layout.long_row_bytes = long_row_bytes(file, layout);
}

}  // namespace

void TextProbe::scan(const std::function<bool(std::string_view, uint64_t)>& visit) {
  RecordCutter cutter(file, layout.dialect, start);
  size_t records = 0;
  for (bool going = true; going; context.check_cancelled()) {
    const TextPosition position = cutter.position();
    const TextChunk chunk = cutter.next(kMarkRecords - records % kMarkRecords);
    file.memory().hold(ReadMemory::Use::kParsing,
                       parsing_bytes(layout.format, chunk.text.size()) + layout.columns.size() * kBytesPerTextColumn);
    going = chunk.records > 0;
    if (going && records % kMarkRecords == 0) marks.push_back(position);
    records += chunk.records;
    for_each_record(chunk, layout.dialect,
                    [&](std::string_view record, uint64_t line) { going = going && visit(record, line); });
  }
}

uint64_t probe_bytes(const Source& source) {
  if (source.held) return kMiB;
  // A chunk of ordinary rows and its parsed cells. Longer rows are charged as they come.
  return std::min<uint64_t>(6 * kMiB, source.size() * 32) + (source.remote ? 18 * kMiB : 2 * kMiB);
}

Compression compression_of(const SourceFile& file) { return detect_compression(file.source(), file.head(16)); }

std::optional<Format> columnar_format(const SourceFile& file, const ReadOptions& options) {
  const Source& source = file.source();
  const std::string magic = source.held ? std::string("ARROW1\0\0"sv) : file.head(16);
  std::optional<Format> format =
      detect_compression(source, magic) == Compression::kNone ? named_format(source, options) : std::nullopt;
  if (magic.starts_with("PAR1") && (format != Format::kCsv || magic.find('\x15') != kNone)) format = Format::kParquet;
  if (magic.starts_with("ARROW1\0\0"sv) || magic.starts_with("\xff\xff\xff\xff")) format = Format::kArrow;
  return format == Format::kParquet || format == Format::kArrow ? format : std::nullopt;
}

FileLayout probe_file(Context& context, const Source& source, const ReadOptions& options) {
  FileLayout layout;
  if (source.size() == 0) return layout;
  const SourceFile file(context, source, probe_bytes(source));
  file.explaining([&] {
    const std::optional<Format> format = columnar_format(file, options);
    if (!format) {
      layout.dialect.compression = compression_of(file);
      probe_text(context, file, options, layout);
      return;
    }
    layout.format = *format;
    (format == Format::kParquet ? probe_parquet : probe_ipc)(file, layout);
    settle_names(source.name, layout);
    layout.width = layout.columns.size();
    if (const size_t sampled = source.sampled_partitions.size(); sampled > 0 && layout.partitions > 0)
      layout.partitions = sampled;
  });
  if (!source.remote) file.check_unchanged();
  return layout;
}

Digest reading_digest(const ReadOptions& options) {
  const auto number = [](const auto& option) { return option ? static_cast<int64_t>(*option) : int64_t{-1}; };
  return digest_of(options.format, number(options.separator), number(options.quote), number(options.header),
                   number(options.skip_rows), options.encoding, number(options.decimal), number(options.thousands),
                   options.nulls.has_value(), options.nulls.value_or(std::vector<std::string>()), options.date_order,
                   options.skip_blank_rows.value_or(true), options.skip_bad_rows);
}

std::shared_ptr<arrow::Schema> stored_schema(const ReadJob& job) {
  if (job.layout.format > Format::kArrow) return nullptr;
  const SourceFile file(job.context, job.source);
  return file.explaining(
      [&] { return job.layout.format == Format::kParquet ? parquet_outline(file).first : ipc_schema(file); });
}

std::unique_ptr<SourceReader> open_reader(ReadJob job) {
  const std::vector<size_t>& sampled = job.source.sampled_partitions;
  switch (job.layout.format) {
    case Format::kParquet: return narrowed(open_parquet(std::move(job)), sampled);
    case Format::kArrow: return narrowed(open_ipc(std::move(job)), sampled);
    case Format::kCsv: return open_csv(std::move(job));
    case Format::kJsonLines: return open_json_lines(std::move(job));
    default: return open_sparse_text(std::move(job));
  }
}

}  // namespace headrace
