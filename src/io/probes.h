#pragma once

#include "io/source/freshness.h"
#include "io/source_reader.h"

namespace headrace {

/// What is known of some files before they are matched as one table. It can be found on other machines.
struct Probes {
  struct Item {
    FileStamp stamp;
    std::string version;
    Freshness freshness;
    FileLayout layout;     ///< Without its columns.
    uint64_t columns = 0;  ///< Their key in `column_lists`.

    void fields(auto& archive) { archive(stamp, version, freshness, layout, columns); }
  };

  std::vector<Item> files;
  /// Thousands of files mostly have the same columns, and one copy of them is enough.
  std::map<uint64_t, std::vector<FileColumn>> column_lists;

  void fields(auto& archive) { archive(files, column_lists); }
};

/// Observes each source and finds its layout. With `needs_keys`, it hashes them too, and layouts are cached.
[[nodiscard]] Probes probe_files(Context& context, Store& store, std::vector<Source>& sources,
                                 const ReadOptions& options, bool needs_keys);

}  // namespace headrace
