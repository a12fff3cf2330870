#pragma once

#include "sql/database.h"
#include "sql/staging.h"

namespace headrace::sql {

/// The SQL value of a `key=value` folder.
[[nodiscard]] std::string path_literal(const ColumnPlan& learned, const ReadOptions& options, const Source& source);

/// A table as SQL sees it: local Parquet files where they are, and staged copies of all others.
class TableView {
 public:
  /// A run of a file's rows that is one Parquet file.
  struct Piece {
    Path path;
    uint64_t rows = 0;
    bool is_staged = false;  ///< Then it is one partition. Otherwise it is the whole file.
    uint64_t bad_rows = 0;
    size_t shape = 0;
  };

  /// Stages what the cache lacks. `wanted` is as for Stager. If `files` are given, no other may be asked for.
  TableView(Context& context, FileStore& store, const FileTable& table, std::set<std::string> wanted = {},
            std::span<const size_t> files = {});

  [[nodiscard]] const std::vector<Piece>& pieces(size_t file) const { return pieces_.at(file); }
  [[nodiscard]] std::vector<size_t> all_files() const;
  [[nodiscard]] uint64_t rows(std::span<const size_t> files) const;
  /// By file.
  [[nodiscard]] std::map<size_t, std::set<size_t>> partitions_with_bad_rows() const;

  /// Checks every byte of the files' staged copies, and stages them again if need be. It also checks any
  /// page checksums of the others. Call it before they are read.
  void verify(std::span<const size_t> files);
  /// Throws if one of the files has changed since the table was opened.
  void check_unchanged(std::span<const size_t> files) const;

  /// A query for the rows of some files, in order. If `numbered`, kRowNumber is its last column.
  [[nodiscard]] std::string select(std::span<const size_t> files, bool numbered = false) const;
  /// A query for about `rows` rows, in runs from all over the files.
  [[nodiscard]] std::string select_sample(std::span<const size_t> files, uint64_t rows) const;

 private:
  /// What pieces with the same fields share.
  struct Shape {
    std::vector<std::string> cells;  ///< For each field, with its name.
    size_t fields = 0;
  };
  using Run = std::vector<std::pair<size_t, const Piece*>>;

  void load(std::span<const size_t> files, FileStore::Check check);
  [[nodiscard]] Piece describe(size_t file, const Path& path, bool is_staged);
  [[nodiscard]] std::string select_run(const Run& run, std::optional<uint64_t> first_row) const;

  Context& context_;
  FileStore& store_;
  const FileTable& table_;
  const std::set<std::string> wanted_;
  std::vector<std::vector<Piece>> pieces_;
  std::mutex mutex_;
  std::map<Digest, size_t> shape_indices_;
  std::vector<Shape> shapes_;
};

}  // namespace headrace::sql
