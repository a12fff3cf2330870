// Table and RowReader are the interfaces through which the core reads a data source. io/ implements them.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/hash.h"
#include "data/batch.h"
#include "data/cell_rules.h"

namespace headrace {

/// The columns of one file. Files that have the same columns share one FileColumns.
struct FileColumns {
  Schema schema;                ///< The columns in the table's order, each with the type that it is decoded as.
  std::vector<size_t> indices;  ///< The index of each column in the table's schema.
  size_t width = 0;             ///< The column count from which the file's block and partition sizes follow.
  /// The columns that nothing is learned from. A cell there that does not fit the type is missing, and not an error.
  /// Blocks are shared with jobs that do use them, so such a cell is noted among the column's ValueNames.
  std::set<std::string> unused;
};

struct TableFile {
  std::string name;  ///< The file's name in messages.
  std::shared_ptr<const FileColumns> columns;
  /// A digest of everything that the file's blocks depend on.
  Digest key;
  /// Explains why the file would need decoding, by comparison with the last run that used its path.
  std::string change;
  /// The number of partitions. It is 0 for a stream, such as a compressed file, whose length is known only after
  /// reading it.
  size_t partitions = 0;
  uint64_t bytes = 0;
  uint64_t reader_bytes = 0;  ///< The peak memory of a reader of this file.
  uint64_t likely_rows = 0;
  /// If the table has only some of the file's columns, and its blocks are those of all columns with the others left
  /// out, these are all columns and the key of their blocks. Otherwise `all_columns` is null.
  std::shared_ptr<const FileColumns> all_columns;
  Digest all_columns_key;
  // Only a cluster uses the next two fields.
  bool is_derived = false;  ///< Each worker that reads the file has to make it first.
  std::string lent_part;    ///< The part of a distributed table that the file is made from, if any.
};

/// Reads the partitions of one file. A partition is a run of `partition_rows` records.
class RowReader {
 public:
  virtual ~RowReader() = default;
  /// Starts a partition, which must be later than any started before. Returns false if the file has no such partition.
  virtual bool start(size_t partition) = 0;
  /// Refills `batch` with `rows` rows, or with fewer if the rows are long or the partition ends. Returns false if no
  /// rows were left.
  virtual bool read(Batch& batch, size_t rows) = 0;
  /// Throws if the file has changed, so that what was read may not match the file's key.
  virtual void check_unchanged() = 0;
  /// Returns whether the partition that was just read to its end was the file's last.
  [[nodiscard]] virtual bool at_end() = 0;
  /// Returns the number of malformed records that were skipped in this partition.
  [[nodiscard]] virtual uint64_t bad_rows() const { return 0; }
};

/// Files that are read as one table. Thread-safe.
class Table {
 public:
  virtual ~Table() = default;
  [[nodiscard]] virtual const Schema& schema() const = 0;
  /// Returns the files that have rows, sorted by path.
  [[nodiscard]] virtual const std::vector<TableFile>& files() const = 0;
  [[nodiscard]] virtual std::unique_ptr<RowReader> open(size_t file) const = 0;
  /// Opens a reader whose batches have just one of the file's columns. Returns null if the table cannot do that.
  [[nodiscard]] virtual std::unique_ptr<RowReader> open_column(size_t /*file*/, size_t /*column*/) const {
    return nullptr;
  }
  /// Frees the memory that closed readers have left for the next ones.
  virtual void release_buffers() const {}
  /// Returns the bytes from which a cluster's workers open the table. They are empty if this process reads the table
  /// itself.
  [[nodiscard]] virtual std::span<const std::byte> description() const { return {}; }
  /// Returns the rules by which a column's cells are read.
  [[nodiscard]] virtual const CellRules& rules(size_t /*column*/) const {
    static const CellRules kNone;
    return kNone;
  }
  /// Formats a value of a boolean, integer or float column as the source spells it.
  [[nodiscard]] virtual std::string spell(size_t column, double value) const = 0;
};

}  // namespace headrace
