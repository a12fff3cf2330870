// Infers from a columnar file's first rows what its declared types do not show.
#pragma once

#include <arrow/type_fwd.h>

#include <map>

#include "io/text/column_profile.h"

namespace headrace {

/// Profiles a columnar file's first rows, to find text that holds numbers or dates, whole numbers that are dates, and
/// lists that all have one length.
class ArrayProfiles {
 public:
  /// `layout` must already have the columns of `schema`.
  ArrayProfiles(const ReadOptions& options, const arrow::Schema& schema, FileLayout& layout);

  /// Estimates the most memory that the profiles hold.
  [[nodiscard]] uint64_t bytes() const;
  /// Returns the indices, in the layout, of the columns that need more rows.
  [[nodiscard]] std::vector<size_t> open_columns() const;
  [[nodiscard]] bool is_open(size_t column) const;
  /// Whether a column with this minimum and maximum may hold another type than the declared one.
  [[nodiscard]] bool may_be_retyped(size_t column, std::string_view min, std::string_view max) const;
  /// Whether a text column with this minimum, maximum and mean size may be free text.
  [[nodiscard]] static bool may_be_free_text(std::string_view min, std::string_view max, double mean_bytes);
  /// Stops profiling a column, which keeps its declared type.
  void pass_over(size_t column) { columns_.erase(column); }
  /// Adds a column's next rows to its profile.
  void add(size_t column, const arrow::Array& cells);
  /// Updates the layout's columns with what the profiles show.
  void conclude();

 private:
  struct Profile {
    ColumnProfile cells;
    uint64_t rows = 0;
    /// The hash of each text cell, which shows whether whole numbers repeat.
    std::vector<uint32_t> hashes;
    std::optional<int64_t> list_length;  ///< The length that all lists share, or 0 once they differ.

    /// Whether more than `share` of the cells repeat another one.
    [[nodiscard]] bool repeats(double share) const;
  };

  const ReadOptions& options_;
  const KnownSpellings known_;
  FileLayout& layout_;
  const uint64_t counted_rows_;  ///< How many rows are used to tell whether whole numbers repeat.
  std::map<size_t, Profile> columns_;
};

}  // namespace headrace
