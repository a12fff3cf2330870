// Writes an output's bytes to a local file, a URL or standard output.
#pragma once

#include <optional>

#include "io/source/remote.h"
#include "runtime/output_file.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Where an output goes: a local file, a URL, or standard output for `-`. A file or object appears whole, at `commit`,
/// or not at all.
class Destination {
 public:
  Destination(const Context& context, const std::string& location);

  void append(ByteView bytes);
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  void commit();

 private:
  void upload();

  const Context& context_;
  std::optional<OutputFile> local_;
  std::optional<RemotePath> remote_;

  /// A range of `spool_`.
  struct Piece {
    uint64_t address;
    size_t size;
  };

  std::optional<ScratchFile> spool_;  ///< Holds a remote output, so that a failed upload can start again.
  std::vector<Piece> pieces_;
};

}  // namespace headrace
