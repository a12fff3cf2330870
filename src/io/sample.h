// Small stand-ins for large files, which are read as those would be.
#pragma once

#include "io/source_reader.h"

namespace headrace {

struct Sample {
  std::vector<Source> sources;
  uint64_t total_bytes = 0;   ///< Of all the files.
  double scale = 1;           ///< How many times as many rows those have.
  double stream_share = 0;    ///< The part of them in the largest file that only one thread can read.
  double unpack_seconds = 0;  ///< What it took to fetch and decompress the sample's text.
};

/// About 130 million cells, from places that are spread over the files. Fewer are taken whole.
[[nodiscard]] Sample take_sample(Context& context, std::vector<Source> sources, const ReadOptions& options,
                                 const Path& scratch_folder);

/// A reader of just some of `whole`'s partitions, or `whole` itself if there are none.
[[nodiscard]] std::unique_ptr<SourceReader> narrowed(std::unique_ptr<SourceReader> whole,
                                                     const std::vector<size_t>& partitions);

}  // namespace headrace
