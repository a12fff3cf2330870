#pragma once

#include "base/text.h"
#include "io/probe.h"
#include "io/resolve_schema.h"
#include "kernels/kernels.h"

namespace headrace {

/// One file in memory, rewritten for each input.
inline const std::shared_ptr<File>& file_holding(ByteView bytes) {
  static const auto kFile = std::make_shared<File>(File::temporary("/dev/shm"));
  kFile->truncate();
  kFile->write(0, bytes);
  return kFile;
}

/// Probes and reads `bytes` as a file. Any outcome but an Error or a whole batch is a fault.
inline void read_as_file(ByteView bytes, const ReadOptions& options) {
  Context context({.memory = kGiB});
  Source source{.name = "input", .spool = file_holding(bytes)};
  source.path = source.spool->descriptor_path();
  try {
    source.observe(context);
    const FileLayout layout = probe_file(context, source, options);
    if (!layout.has_rows || layout.format == Format::kParquet || layout.format == Format::kArrow) return;
    if (layout.columns.empty()) return;
    std::vector<ColumnGroup> groups{{.columns = layout.columns}};
    Batch batch(resolve_schema(context, groups, options, {}), 8);
    const auto reader = open_reader(
        {context, source, layout, options, groups[0].plans, {&layout.columns.front()}, [](const BadRow&) {}});
    // A few bytes can stand for a great many rows.
    size_t batches = 0;
    for (reader->start(0); ++batches < 2000 && reader->read(batch, 7); std::ignore = reader->take_kept()) {
      for (const BatchColumn& column : batch.columns) {
        if (column.numbers.size() + column.hashes.size() + column.offsets.size() - 1 != batch.rows) std::abort();
      }
    }
  } catch (const Error& error) {
    if (std::string_view(error.what()).find('\x1b') != std::string_view::npos) std::abort();
  }
}

}  // namespace headrace
