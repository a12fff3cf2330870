#pragma once

#include <arrow/type_fwd.h>

#include <map>

#include "io/text/column_profile.h"

namespace headrace {

/// Finds what a columnar file's first rows show beyond its types: text that holds numbers or dates, as a CSV's cells
/// do, whole numbers that are dates, and lists that all have one length.
class ArrayProfiles {
 public:
  /// `layout` has the columns of `schema`.
  ArrayProfiles(const ReadOptions& options, const arrow::Schema& schema, FileLayout& layout);

  /// About the most that it holds.
  [[nodiscard]] uint64_t bytes() const;
  /// The places, among the layout's columns, of those that need more rows.
  [[nodiscard]] std::vector<size_t> open_columns() const;
  [[nodiscard]] bool is_open(size_t column) const;
  /// Whether a column with this least and this greatest value may be anything but what its type says.
  [[nodiscard]] bool may_be_retyped(size_t column, std::string_view min, std::string_view max) const;
  /// Whether text with these extremes, and this mean size, may be free text.
  [[nodiscard]] static bool may_be_free_text(std::string_view min, std::string_view max, double mean_bytes);
  /// Leaves a column as its type says.
  void pass_over(size_t column) { columns_.erase(column); }
  /// Takes a column's next rows.
  void add(size_t column, const arrow::Array& cells);
  /// Changes the layout's columns.
  void conclude();

 private:
  struct Profile {
    ColumnProfile cells;
    uint64_t rows = 0;
    /// Of text that holds whole numbers: the hash of each.
    std::vector<uint32_t> hashes;
    std::optional<int64_t> list_length;  ///< 0 once they differ.

    [[nodiscard]] bool repeats(double share) const;
  };

  const ReadOptions& options_;
  const KnownSpellings known_;
  FileLayout& layout_;
  const uint64_t counted_rows_;  ///< How many rows show whether whole numbers repeat.
  std::map<size_t, Profile> columns_;
};

}  // namespace headrace
