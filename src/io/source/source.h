// Source identifies one input, local, remote or in memory. SourceFile reads its bytes.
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
  std::optional<std::string> text;  ///< Empty for a null.
  std::string sql_type;             ///< The declared type. If it is empty, the type is inferred from the texts.

  void fields(auto& archive) { archive(key, text, sql_type); }
};

/// A file to read, wherever it is, or a table in memory.
struct Source {
  std::string name;  ///< The name for messages, without secrets or control characters.
  Path path;
  std::optional<RemotePath> remote;
  std::shared_ptr<File> spool;  ///< Holds what came through a pipe or a stream.
  std::vector<PathValue> path_values;

  /// Describes a file that headrace made itself, and that therefore never changes.
  struct Origin {
    Digest content;              ///< Stands in for the hash of its bytes.
    std::string change;          ///< Why the file had to be made.
    std::shared_ptr<File> file;  ///< If set, the file can be read through this even after `path` is gone.
  };
  std::optional<Origin> origin;

  std::shared_ptr<const HeldTable> held;  ///< If set, there is no file, and `origin` has no `content`.

  std::string lent_part;  ///< The part of a distributed table that the source is made from, if any.
  /// If not empty, the source is a sample of a columnar file, and has only these partitions.
  std::vector<size_t> sampled_partitions;

  // `observe` sets these two, and all later reads are checked against them.
  FileStamp stamp;
  /// A remote file's ETag, or its modification time. A listing may already have set it and the size.
  std::string version;

  /// Records which version of the file the job is to read.
  void observe(const Context& context);
  [[nodiscard]] Path readable_path() const { return origin && origin->file ? origin->file->descriptor_path() : path; }
  [[nodiscard]] uint64_t size() const { return stamp.size; }
};

/// An open Source. Failures throw an Error that names the source. Each thread needs its own.
class SourceFile {
 public:
  /// `reserved_bytes` is the memory that the caller has reserved for reading the file.
  SourceFile(const Context& context, const Source& source, uint64_t reserved_bytes = 4 << 20);
  ~SourceFile();

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] ReadMemory& memory() const { return memory_; }
  /// Fills `into` unless the file ends first. Returns the bytes read.
  [[nodiscard]] size_t read(uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] std::string head(size_t size) const;
  /// Returns how many bytes to ask for at once. It is larger where each request is a round trip.
  [[nodiscard]] size_t read_size() const;
  /// Throws if the file is no longer the version that was observed.
  void check_unchanged() const;
  void check_cancelled() const { context_.check_cancelled(); }

  /// Returns a view of this file for Arrow's readers. The view must not outlive this object.
  [[nodiscard]] std::shared_ptr<arrow::io::RandomAccessFile> as_arrow() const;

  /// Runs `body`, and turns a library's exception about the contents into an Error that names the file.
  decltype(auto) with_file_errors(auto&& body) const {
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
