#pragma once

#include <optional>

#include "runtime/context.h"

namespace headrace {

/// A file that the user asked for. Whatever is at its path stays intact until `commit`, which syncs and renames.
/// Failures throw an Error that names the path.
class OutputFile {
 public:
  OutputFile(const Context& context, const Path& path);

  void append(ByteView bytes);
  void commit();

  /// Where the file is until it is committed. The next writer of `path` takes over any that a killed one left.
  [[nodiscard]] static Path draft_path(const Path& path) {
    return path.parent_path() / ("." + path.filename().string() + ".headrace-draft");
  }

 private:
  [[nodiscard]] Error explain(const FileError& error) const;

  Path path_;
  std::optional<DraftFile> draft_;
  uint64_t size_ = 0;
};

}  // namespace headrace
