#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/source/read_memory.h"
#include "io/source/remote.h"
#include "runtime/os/crash_note.h"
#include "runtime/os/file.h"

namespace headrace {

struct HeldTable;

/// A column that has one value for a whole file: from a `key=value` folder, or from a table's log.
struct PathValue {
  std::string key;
  std::optional<std::string> text;  ///< Nothing for a null.
  std::string sql_type;             ///< Where the table declares one. Otherwise the texts suggest the type.

  void fields(auto& archive) { archive(key, text, sql_type); }
};

/// A file to read, wherever it is, or a table in memory.
struct Source {
  std::string name;  ///< Safe to show.
  Path path;
  std::optional<RemotePath> remote;
  std::shared_ptr<File> spool;  ///< Holds what came through a pipe or a stream.
  std::vector<PathValue> path_values;

  /// Set for a file that headrace made, and that nothing changes.
  struct Origin {
    Digest content;              ///< Stands in for the hash of its bytes.
    std::string change;          ///< Why it had to be made.
    std::shared_ptr<File> file;  ///< If it is open, it is read even once `path` is gone.
  };
  std::optional<Origin> origin;

  std::shared_ptr<const HeldTable> held;  ///< If it is set, there is no file, and `origin` has no `content`.

  std::string lent_part;  ///< As in TableFile.
  /// For a sample of a Parquet or Arrow file: it seems to have just these partitions.
  std::vector<size_t> sampled_partitions;

  // Set by `observe`. All later reads are checked against them.
  FileStamp stamp;
  std::string version;  ///< A remote file's ETag, or its time. A listing may have set it, with the size.

  /// Notes which version of the file the job is to read.
  void observe(const Context& context);
  [[nodiscard]] Path readable_path() const { return origin && origin->file ? origin->file->descriptor_path() : path; }
  [[nodiscard]] uint64_t size() const { return stamp.size; }
};

/// An open Source. Failures throw an Error that names it. Use one for each thread.
class SourceFile {
 public:
  /// `reserved_bytes` is what the caller has set aside for reading it.
  SourceFile(const Context& context, const Source& source, uint64_t reserved_bytes = 4 << 20);
  ~SourceFile();

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] ReadMemory& memory() const { return memory_; }
  /// Fills `into` unless the file ends first. Returns the bytes read.
  [[nodiscard]] size_t read(uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] std::string head(size_t size) const;
  /// How much to ask for at once: more where each request is a round trip.
  [[nodiscard]] size_t read_size() const;
  /// Throws if the file is no longer the version that was observed.
  void check_unchanged() const;
  void check_cancelled() const { context_.check_cancelled(); }

  /// This file for Arrow's readers. It must not outlive this object.
  [[nodiscard]] std::shared_ptr<arrow::io::RandomAccessFile> as_arrow() const;

  /// Runs `body`, and turns a library's complaint about the contents into an Error that names the file.
  decltype(auto) explaining(auto&& body) const {
    const CrashNote note(source_.name);
    try {
      return body();
    } catch (...) {
      explain();
    }
  }

 private:
  [[noreturn]] void explain() const;
  void read_remote(uint64_t offset, std::span<std::byte> into) const;
  void fetch(uint64_t offset, std::span<std::byte> into) const;
  void check_remote_version() const;
  [[nodiscard]] bool is_fetched_whole() const;

  const Context& context_;
  const Source& source_;
  mutable ReadMemory memory_;
  File file_;
  mutable Bytes whole_;  ///< A small remote file, once it has been read.
};

}  // namespace headrace
