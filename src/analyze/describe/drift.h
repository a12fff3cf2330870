// Detects drift: columns whose distribution differs between a table's files.
#pragma once

#include "analyze/describe/statistics.h"

namespace headrace {

/// Finds the files in which a column differs most from the others, in bounded memory.
class DriftFinder {
 public:
  explicit DriftFinder(const Table& table) : table_(table), columns_(table.schema().size()) {}

  /// Adds the statistics of one partition. Partitions must be added in order.
  void add(size_t file, const TableStatistics& partition);
  /// Ends the current file. Call it after the last partition.
  void finish();
  /// Describes how the column differs between files. Returns "" unless the difference is large and significant.
  [[nodiscard]] std::string finding(size_t column) const;

 private:
  /// The file whose lower confidence bound on some statistic is the highest.
  struct Extreme {
    double at_least = -INFINITY;
    double value = 0;
    size_t file = 0;

    void offer(double found, double error, size_t number) {
      if (found - error > at_least) *this = {found - error, found, number};
    }
  };

  /// The highest and the lowest file by some statistic. `low` holds negated values.
  struct Range {
    Extreme high;
    Extreme low;

    void offer(double found, double error, size_t file) {
      high.offer(found, error, file);
      low.offer(-found, error, file);
    }
    [[nodiscard]] double gap() const { return high.at_least + low.at_least; }
  };

  /// What is tracked for one column.
  struct ColumnDrift {
    DriftSummary file;        ///< The current file.
    DriftSummary earlier;     ///< All files before the current one.
    long double squares = 0;  ///< The sum of squares around each file's own mean.
    bool varies_within = false;
    Range mean;
    Range spread;  ///< The logarithm of the standard deviation.
    Range nulls;
    Extreme mix;  ///< The total variation distance between a file's categories and those of earlier files.
  };

  [[nodiscard]] std::string name(const Extreme& extreme) const;

  const Table& table_;
  std::vector<ColumnDrift> columns_;
  size_t file_ = 0;
};

}  // namespace headrace
