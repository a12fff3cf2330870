// Staging copies a file to Parquet, the only format that DuckDB is given. headrace's own readers decode the file, so
// its cells mean the same with and without SQL.
#pragma once

#include "io/file_table.h"
#include "store/file_store.h"

namespace headrace::sql {

/// A field's metadata may name, under this key, the SQL type that its JSON text stands for.
inline constexpr const char* kJsonTypeKey = "json_type";

/// The metadata that is cached with a staged partition.
struct StagedNote {
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(bad_rows, is_last); }
};

/// Whether a column of a typed file is to be read as it is stored.
[[nodiscard]] bool keeps_stored_type(const ColumnPlan& plan);
/// Returns the table's name for a top-level field of a typed file.
[[nodiscard]] std::string field_name(const FileTable& table, size_t file, const arrow::Schema& stored, int field);

/// Copies the partitions of one file to Parquet without losing precision. Partitions should be staged in ascending
/// order, and each thread needs its own Stager.
class Stager {
 public:
  /// Copies only the columns whose lower-case names are in `wanted`, or all columns if it is empty.
  Stager(FileStore& store, const FileTable& table, size_t file, const std::set<std::string>& wanted);
  ~Stager();

  [[nodiscard]] StagedNote stage(size_t partition, const Path& path);
  /// Returns an upper bound on the memory that one Stager of this table uses.
  [[nodiscard]] static uint64_t bytes(const FileTable& table);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace::sql
