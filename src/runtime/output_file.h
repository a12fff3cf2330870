#pragma once

#include <optional>

#include "runtime/context.h"

namespace headrace {

/// An output file that is written atomically. Any earlier file at its path stays intact until `commit` syncs the new
/// one and renames it. Failures throw an Error that names the path.
class OutputFile {
 public:
  OutputFile(const Context& context, const Path& path);

  void append(ByteView bytes);
  void commit();

  /// Returns where the file is written until `commit`. If a writer is killed, the next writer of `path` reuses its
  /// draft.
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
