// Probes many files in parallel, and caches their layouts.
#pragma once

#include "io/source/freshness.h"
#include "io/source_reader.h"

namespace headrace {

/// What is known about some files before they are matched as one table. It is serialisable, so that a cluster's workers
/// can do the probing.
struct Probes {
  struct Item {
    FileStamp stamp;
    std::string version;
    Freshness freshness;
    FileLayout layout;     ///< Its columns have been moved to `column_lists`.
    uint64_t columns = 0;  ///< The key of the file's columns in `column_lists`.

    void fields(auto& archive) { archive(stamp, version, freshness, layout, columns); }
  };

  std::vector<Item> files;
  /// The distinct lists of columns. Most files of a table have the same columns, so they share one copy.
  std::map<uint64_t, std::vector<FileColumn>> column_lists;

  void fields(auto& archive) { archive(files, column_lists); }
};

/// Observes each source and finds its layout. With `needs_keys`, it also hashes the files and caches the layouts.
[[nodiscard]] Probes probe_files(Context& context, Store& store, std::vector<Source>& sources,
                                 const ReadOptions& options, bool needs_keys);

}  // namespace headrace
