#pragma once

#include "analyze/describe/statistics.h"

namespace headrace {

/// Finds the files in which a column differs most from the others, in bounded memory.
class DriftFinder {
 public:
  explicit DriftFinder(const Table& table) : table_(table), columns_(table.schema().size()) {}

  /// Partitions come in order.
  void add(size_t file, const TableStatistics& partition);
  /// After the last of them.
  void finish();
  /// How the column differs, or "" unless that is both large and beyond chance.
  [[nodiscard]] std::string finding(size_t column) const;

 private:
  /// The file that is most surely the highest in some measure.
  struct Extreme {
    double at_least = -INFINITY;
    double value = 0;
    size_t file = 0;

    void offer(double found, double error, size_t number) {
      if (found - error > at_least) *this = {found - error, found, number};
    }
  };

  /// The highest, and the highest of its negative.
  struct Range {
    Extreme high;
    Extreme low;

    void offer(double found, double error, size_t file) {
      high.offer(found, error, file);
      low.offer(-found, error, file);
    }
    [[nodiscard]] double gap() const { return high.at_least + low.at_least; }
  };

  struct Watch {
    Outline file;
    Outline earlier;
    long double squares = 0;  ///< Around each file's own mean.
    bool varies_within = false;
    Range mean;
    Range spread;  ///< The logarithm of the standard deviation.
    Range nulls;
    Extreme mix;
  };

  [[nodiscard]] std::string name(const Extreme& extreme) const;

  const Table& table_;
  std::vector<Watch> columns_;
  size_t file_ = 0;
};

}  // namespace headrace
