// The format of a cache entry on disk: its chunks, then its index, then a trailer. The trailer holds the index's size,
// the index's checksum and a magic number that includes the format version.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/os/file.h"

namespace headrace {

enum class EntryKind : uint8_t {
  kBlocks,   ///< A decoded partition.
  kSummary,  ///< A partition's split, and the statistics of its training rows.
  kLayout,   ///< A file's dialect, columns and partition boundaries.
  kSource,   ///< What was last seen at a path.
  // Entries of the next two kinds are also valid Parquet files. Their last two chunks are the Parquet footer and a
  // note, and a copy of the footer follows the trailer.
  kTable,     ///< A partition of a table in another format, for SQL to read.
  kResult,    ///< A query's result.
  kFunction,  ///< What one of the user's own functions returned.
};

struct EntryId {
  EntryKind kind = EntryKind::kBlocks;
  Digest key;

  auto operator<=>(const EntryId&) const = default;
  void fields(auto& archive) { archive(kind, key); }
};

[[nodiscard]] std::string_view kind_name(EntryKind kind);
/// Returns the name of an entry's file, such as "0123...cdef.blocks".
[[nodiscard]] std::string file_name(const EntryId& id);
/// The inverse of `file_name`. Returns nothing if headrace would not have written that name.
[[nodiscard]] std::optional<EntryId> parse_file_name(std::string_view name);

struct Chunk {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;

  void fields(auto& archive) { archive(address, size, checksum); }
};

struct EntryIndex {
  EntryId id;
  std::string description;
  double build_seconds = 0;
  std::vector<Chunk> chunks;

  void fields(auto& archive) { archive(id, description, build_seconds, chunks); }
};

/// Returns the index and the trailer, which follow the chunks in the file.
[[nodiscard]] Bytes encode_index(const EntryIndex& index);
/// Reads an entry's index. Throws Corrupt unless `file` is an entry of this version for `id`, with all its chunks
/// within bounds.
[[nodiscard]] EntryIndex read_index(const File& file, const EntryId& id);
/// Reads a Parquet file's metadata, with the length and the magic number that follow it. Throws Corrupt.
[[nodiscard]] Bytes read_footer(const File& file);
void check_chunk(const Chunk& chunk, ByteView bytes);
/// Reads and checks every byte of an entry. Throws Corrupt or FileError.
void verify_entry(const Path& path, const EntryId& id);

}  // namespace headrace
