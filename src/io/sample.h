// Takes a small sample of large files, which is read through the same code as the files themselves.
#pragma once

#include "io/source_reader.h"

namespace headrace {

struct Sample {
  std::vector<Source> sources;
  uint64_t total_bytes = 0;   ///< The size of all the original files.
  double scale = 1;           ///< How many times as many rows the original files have.
  double stream_share = 0;    ///< The largest file's share of the bytes, if only one thread can read that file.
  double unpack_seconds = 0;  ///< The time taken to fetch and decompress the sample's text.
};

/// Samples about 130 million cells from places spread over the files. A smaller table is taken whole.
[[nodiscard]] Sample take_sample(Context& context, std::vector<Source> sources, const ReadOptions& options,
                                 const Path& scratch_folder);

/// Returns a reader of just these `partitions` of `whole`, or `whole` itself if the list is empty.
[[nodiscard]] std::unique_ptr<SourceReader> narrowed(std::unique_ptr<SourceReader> whole,
                                                     const std::vector<size_t>& partitions);

}  // namespace headrace
