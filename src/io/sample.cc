#include "io/sample.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>

#include "io/probe.h"
#include "io/text/text_formats.h"
#include "io/text/text_stream.h"
#include "io/unpack/containers.h"
#include "values/limits.h"

namespace headrace {
namespace {

/// A sample has this many partitions, or pieces of text.
constexpr size_t kPieces = 4;
constexpr uint64_t kTextPieceBytes = 32 * kMiB;
constexpr uint64_t kUsualCompression = 4;
constexpr size_t kMaxFiles = 256;

class NarrowedReader final : public SourceReader {
 public:
  NarrowedReader(std::unique_ptr<SourceReader> whole, const std::vector<size_t>& partitions)
      : whole_(std::move(whole)), partitions_(partitions) {}

  bool start(size_t partition) override {
    current_ = partition;
    return partition < partitions_.size() && whole_->start(partitions_[partition]);
  }
  bool read(Batch& batch, size_t rows) override { return whole_->read(batch, rows); }
  void check_unchanged() override { whole_->check_unchanged(); }
  [[nodiscard]] bool at_end() override { return current_ + 1 >= partitions_.size() || whole_->at_end(); }
  [[nodiscard]] uint64_t bad_rows() const override { return whole_->bad_rows(); }
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() override { return whole_->take_kept(); }

 private:
  const std::unique_ptr<SourceReader> whole_;
  const std::vector<size_t>& partitions_;
  size_t current_ = 0;
};

/// Copies whole lines of one text file to a temporary one.
class TextSampler {
 public:
  TextSampler(Context& context, const Source& source, const Path& folder)
      : context_(context),
        file_(context, source),
        dialect_{.container = container_of(file_)},
        copy_(std::make_shared<File>(File::temporary(folder))) {}

  /// Copies about `bytes` of the file, in up to `pieces` pieces. Returns the number of file bytes consumed.
  uint64_t take(uint64_t bytes, size_t pieces) {
    const std::string head = file_.head(256 * kKiB);
    const bool can_jump =
        dialect_.container == Container::kNone && head.find('\0') == std::string::npos &&
        std::ranges::all_of(split(head.substr(0, head.rfind('\n')), '\n'),
                            [](const std::string& line) { return std::ranges::count(line, '"') % 2 == 0; });
    pieces = can_jump ? pieces : 1;
    uint64_t taken = 0;
    for (size_t piece = 0; piece < pieces; ++piece)
      taken += copy_lines(piece * (file_.source().size() - bytes / pieces) / std::max<size_t>(pieces - 1, 1),
                          bytes / pieces);
    return taken;
  }

  [[nodiscard]] Source result() const {
    return {.name = "the sample of " + file_.source().name,
            .path = copy_->descriptor_path(),
            .spool = copy_,
            .path_values = file_.source().path_values};
  }

 private:
  uint64_t copy_lines(uint64_t offset, uint64_t bytes) {
    TextStream stream(file_, dialect_);
    stream.seek(offset);
    std::string pending;
    uint64_t expanded = 0;
    while (stream.file_offset() - offset < bytes && expanded < 2 * kPieces * kTextPieceBytes) {
      context_.check_cancelled();
      const size_t kept = pending.size();
      pending.resize(kept + 256 * kKiB);
      pending.resize(kept + stream.read(std::span(pending).subspan(kept)));
      if (pending.size() == kept) break;
      const bool starts_within_line = offset > 0 && expanded == 0;
      expanded += pending.size() - kept;
      if (starts_within_line) pending.erase(0, pending.find('\n') + 1);
      const size_t end = last_record_end(pending);
      copy_->write(size_, std::as_bytes(std::span(pending).first(end)));
      size_ += end;
      pending.erase(0, end);
    }
    return stream.file_offset() - offset;
  }

  /// Returns the offset just past the last whole record. A line end within quotes does not end a record, unless the
  /// text is so long that the quote must be a stray.
  static size_t last_record_end(std::string_view text) {
    const char newline = text.find('\n') == std::string::npos ? '\r' : '\n';
    size_t end = text.rfind(newline) + 1;
    size_t quotes = std::ranges::count(text.substr(0, end), '"');
    while (quotes % 2 == 1 && text.size() < kMaxRowBytes) {
      const size_t earlier = text.substr(0, end - 1).rfind(newline) + 1;
      quotes -= std::ranges::count(text.substr(earlier, end - earlier), '"');
      end = earlier;
    }
    const bool splits_utf16_newline = end % 2 == 1 && end < text.size() && text[end] == '\0';
    return splits_utf16_newline ? end + 1 : end;
  }

  Context& context_;
  const SourceFile file_;
  const Dialect dialect_;
  const std::shared_ptr<File> copy_;
  uint64_t size_ = 0;
};

bool is_json_list(const SourceFile& file, Container container) {
  std::string start(256, '\0');
  start.resize(file.with_file_errors([&] { return TextStream(file, {.container = container}).read(start); }));
  return starts_as_json(start) && has_json_values(start);
}

/// The unit in which a file can be sampled: a piece of text, or a partition.
struct Grain {
  bool is_text = true;
  bool is_stream = false;
  double piece_bytes = 0;  ///< The size of one piece as the file stores it.
  uint64_t whole_partitions = 0;
};

Grain grain_of(Context& context, const Source& source, const ReadOptions& options) {
  const SourceFile file(context, source);
  if (!columnar_format(file, options)) {
    const Container container = container_of(file);
    const bool is_compressed = container != Container::kNone;
    // Some lines of a workbook or a JSON list do not form a valid file, so these are taken whole.
    if (container == Container::kWorkbook || is_json_list(file, container))
      return {true, is_compressed, static_cast<double>(source.size())};
    return {true, is_compressed || source.remote.has_value(),
            static_cast<double>(kTextPieceBytes) / (is_compressed ? kUsualCompression : 1)};
  }
  const FileLayout layout = probe_file(context, source, options);
  uint64_t rows = layout.likely_rows;
  if (rows == UINT64_MAX) {
    const auto reader = arrow::ipc::RecordBatchFileReader::Open(file.as_arrow());
    rows = (reader.ok() ? (*reader)->CountRows() : reader.status())
               .ValueOr(static_cast<int64_t>(source.size() / (layout.row_bytes + 1)));
  }
  const uint64_t step = partition_rows(layout.width);
  return {false, layout.partitions == 0,
          static_cast<double>(source.size()) * static_cast<double>(step) / static_cast<double>(rows + 1), rows / step};
}

/// Returns `count` evenly spaced indices below `total`.
std::vector<size_t> spread(size_t count, size_t total) {
  std::vector<size_t> places;
  for (size_t i = 0; i < count; ++i) places.push_back(i * (total - 1) / std::max<size_t>(count - 1, 1));
  return places;
}

}  // namespace

Sample take_sample(Context& context, std::vector<Source> sources, const ReadOptions& options,
                   const Path& scratch_folder) {
  context.pool().for_each(sources.size(), context.pool().size(),
                          [&](size_t f, unsigned) { sources[f].observe(context); });
  Sample sample;
  for (const Source& source : sources) sample.total_bytes += source.size();
  if (sample.total_bytes == 0) return {std::move(sources)};
  std::erase_if(sources, [](const Source& source) { return source.size() == 0; });
  const Reservation memory = context.budget().reserve(4 * kMaxRowBytes, "the sample");
  const auto total = static_cast<double>(sample.total_bytes);
  const Source& largest = *std::ranges::max_element(sources, {}, &Source::size);
  const Grain usual = grain_of(context, largest, options);
  if (usual.is_stream) sample.stream_share = static_cast<double>(largest.size()) / total;
  const double wanted = kPieces * usual.piece_bytes;
  const bool takes_all = total <= 1.25 * wanted;
  const size_t files =
      takes_all ? sources.size()
                : std::max(kPieces, static_cast<size_t>(wanted / total * static_cast<double>(sources.size())));
  const std::vector<size_t> chosen = spread(std::min({files, sources.size(), kMaxFiles}), sources.size());
  const size_t pieces = (kPieces + chosen.size() - 1) / chosen.size();
  double taken = 0;
  for (const size_t f : chosen) {
    Source& source = sources[f];
    const Grain grain = takes_all ? usual : grain_of(context, source, options);
    const double allowed = static_cast<double>(pieces) * grain.piece_bytes;
    if (takes_all || static_cast<double>(source.size()) <= 1.25 * allowed) {
      taken += static_cast<double>(source.size());
      sample.sources.push_back(source);
    } else if (grain.is_text) {
      const Stopwatch watch;
      TextSampler sampler(context, source, scratch_folder);
      taken += static_cast<double>(sampler.take(static_cast<uint64_t>(allowed), pieces));
      sample.sources.push_back(sampler.result());
      if (grain.is_stream) sample.unpack_seconds += watch.seconds();
    } else {
      taken += allowed;
      Source& part = sample.sources.emplace_back(source);
      part.sampled_partitions = spread(pieces, grain.is_stream ? pieces : grain.whole_partitions);
      // An origin keeps the whole file from being hashed.
      if (!part.held) part.origin = {digest_of(part.name, part.sampled_partitions)};
    }
  }
  sample.scale = total / taken;
  return sample;
}

std::unique_ptr<SourceReader> narrowed(std::unique_ptr<SourceReader> whole, const std::vector<size_t>& partitions) {
  if (partitions.empty()) return whole;
  return std::make_unique<NarrowedReader>(std::move(whole), partitions);
}

}  // namespace headrace
