#pragma once

#include <map>

#include "prep/split.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// The Mark that --where and --test-where give each row of a table. Without conditions, every row is kIn. Reading is
/// thread-safe.
class RowMarks {
 public:
  /// A summary of one partition's marks.
  struct Tally {
    Digest digest;  ///< Zero if every row is kIn.
    uint64_t rows = 0;
    uint64_t out = 0;      ///< The number of rows that are kOut.
    uint64_t address = 0;  ///< Where the marks are in the scratch file.

    void fields(auto& archive) { archive(digest, rows, out); }
  };

  explicit RowMarks(const Context& context) : scratch_(context) {}

  void set(size_t file, size_t partition, std::span<const Mark> marks);
  /// Takes over the tallies that another machine found. The marks behind them cannot be loaded here.
  void adopt(const std::map<std::pair<size_t, size_t>, Tally>& tallies);
  /// Takes over the partitions that `other` excludes.
  void copy_excluded(const RowMarks& other);

  [[nodiscard]] Tally tally(size_t file, size_t partition) const;
  /// Returns a partition's marks, or an empty vector if every row is kIn.
  [[nodiscard]] std::vector<Mark> load(size_t file, size_t partition) const;
  /// Whether the partition has rows, and all of them are kOut, so that it need not be read.
  [[nodiscard]] bool excludes(size_t file, size_t partition) const;
  /// Returns a digest of the marks that leave out rows of a file, which is zero if none do.
  [[nodiscard]] Digest digest_of_exclusions(size_t file) const;
  /// Returns the number of rows that are kOut.
  [[nodiscard]] uint64_t excluded_rows() const { return excluded_rows_; }
  [[nodiscard]] Digest digest() const;

 private:
  ScratchFile scratch_;
  std::map<std::pair<size_t, size_t>, Tally> tallies_;
  uint64_t excluded_rows_ = 0;
};

}  // namespace headrace
