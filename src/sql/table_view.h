// Presents a table of files to DuckDB as a SELECT over Parquet files.
#pragma once

#include "sql/database.h"
#include "sql/staging.h"

namespace headrace::sql {

/// Returns the value of a `key=value` folder in the source's path as an SQL literal.
[[nodiscard]] std::string path_literal(const ColumnPlan& learned, const ReadOptions& options, const Source& source);

/// A table as SQL sees it: local Parquet files where they are, and staged copies of all others.
class TableView {
 public:
  /// Consecutive rows of one of the table's files, held in one Parquet file.
  struct Piece {
    Path path;
    uint64_t rows = 0;
    bool is_staged = false;  ///< A staged piece is one partition, and any other is the whole file.
    uint64_t bad_rows = 0;
    size_t shape = 0;  ///< An index into `shapes_`.
  };

  /// Stages the partitions that are not cached. `wanted` selects columns, as for Stager. If `files` is not empty, the
  /// view covers only those files.
  TableView(Context& context, FileStore& store, const FileTable& table, std::set<std::string> wanted = {},
            std::span<const size_t> files = {});

  [[nodiscard]] const std::vector<Piece>& pieces(size_t file) const { return pieces_.at(file); }
  [[nodiscard]] std::vector<size_t> all_files() const;
  [[nodiscard]] uint64_t rows(std::span<const size_t> files) const;
  /// Returns a map from each file to its partitions that have skipped rows.
  [[nodiscard]] std::map<size_t, std::set<size_t>> partitions_with_bad_rows() const;

  /// Verifies every byte of the files' staged copies, and stages damaged ones again. For files that are read in place,
  /// it verifies any page checksums. Call this before the files are queried.
  void verify(std::span<const size_t> files);
  /// Throws if one of the files has changed since the table was opened.
  void check_unchanged(std::span<const size_t> files) const;

  /// Returns a query for the rows of `files`, in order. If `numbered` is set, kRowNumber is its last column.
  [[nodiscard]] std::string select(std::span<const size_t> files, bool numbered = false) const;
  /// Returns a query for about `rows` rows, taken in runs from all over the files.
  [[nodiscard]] std::string select_sample(std::span<const size_t> files, uint64_t rows) const;

 private:
  /// The select list that pieces with the same fields share.
  struct Shape {
    std::vector<std::string> cells;  ///< An expression and its alias for each field.
    size_t fields = 0;
  };
  struct FilePiece {
    size_t file = 0;
    const Piece* piece = nullptr;
  };
  /// Consecutive pieces of one shape, which one call of read_parquet can read.
  using Run = std::vector<FilePiece>;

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
