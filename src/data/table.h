// What the core needs of a data source. io/ implements it.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/hash.h"
#include "data/batch.h"
#include "data/cell_rules.h"

namespace headrace {

/// The columns of one file. Files with the same columns share one.
struct FileColumns {
  Schema schema;                ///< In the table's order, each with the type that it is decoded as.
  std::vector<size_t> indices;  ///< Where each stands in the table's schema.
  size_t width = 0;             ///< The count that sets the file's block and partition sizes.
  /// The columns that nothing is learned from. A cell there that does not fit the type is missing, and not an error.
  /// Blocks are shared with jobs that do use them, so such a cell is noted among the column's ValueNames.
  std::set<std::string> unused;
};

struct TableFile {
  std::string name;  ///< As the user would recognise it.
  std::shared_ptr<const FileColumns> columns;
  /// Covers everything that the file's blocks depend on.
  Digest key;
  /// Why the file would need decoding, by comparison with the last run that used its path.
  std::string change;
  /// 0 for a stream, such as a compressed file, whose length is found by reading it from the start.
  size_t partitions = 0;
  uint64_t bytes = 0;
  uint64_t reader_bytes = 0;  ///< The most memory that a reader of this file holds.
  uint64_t likely_rows = 0;
  // These two are for a cluster.
  bool is_derived = false;  ///< Each worker that reads it has to make it first.
  std::string lent_part;    ///< The part of a distributed table that it is made from, if any.
};

/// Reads one file's partitions: runs of `partition_rows` records each.
class RowReader {
 public:
  virtual ~RowReader() = default;
  /// Starts a partition, which must be later than any started before. Returns false if the file has no such one.
  virtual bool start(size_t partition) = 0;
  /// Refills `batch` with `rows` rows, or fewer where they are long or the partition ends. Returns false if there were
  /// none.
  virtual bool read(Batch& batch, size_t rows) = 0;
  /// Throws unless all that was read came from the contents that the file's key covers.
  virtual void check_unchanged() = 0;
  /// Whether the partition that was just read to its end was the last.
  [[nodiscard]] virtual bool at_end() = 0;
  /// How many malformed records this partition has passed over.
  [[nodiscard]] virtual uint64_t bad_rows() const { return 0; }
};

/// Files that are read as one table. Thread-safe.
class Table {
 public:
  virtual ~Table() = default;
  [[nodiscard]] virtual const Schema& schema() const = 0;
  /// Those that have rows, sorted by path.
  [[nodiscard]] virtual const std::vector<TableFile>& files() const = 0;
  [[nodiscard]] virtual std::unique_ptr<RowReader> open(size_t file) const = 0;
  /// What a cluster's workers open it from. Empty if it is read here.
  [[nodiscard]] virtual std::span<const std::byte> description() const { return {}; }
  /// How a column's cells are read.
  [[nodiscard]] virtual const CellRules& rules(size_t /*column*/) const {
    static const CellRules kNone;
    return kNone;
  }
  /// A number in a boolean, integer or float column, as the source spells it.
  [[nodiscard]] virtual std::string spell(size_t column, double value) const = 0;
};

}  // namespace headrace
