// DuckDB is given only Parquet. Other files are decoded by headrace's own readers, so that they mean what they always
// do.
#pragma once

#include "io/file_table.h"
#include "store/file_store.h"

namespace headrace::sql {

/// A field's metadata may name, under this key, the SQL type that its JSON text stands for.
inline constexpr const char* kJsonTypeKey = "json_type";

/// What is kept with a staged partition.
struct StagedNote {
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(bad_rows, is_last); }
};

/// Whether a column of a typed file is to be read as it is stored.
[[nodiscard]] bool keeps_stored_type(const ColumnPlan& plan);
/// The table's name for a top-level field of a typed file.
[[nodiscard]] std::string field_name(const FileTable& table, size_t file, const arrow::Schema& stored, int field);

/// Copies partitions of one file to Parquet, losing no digit. Ask for them in rising order. Use one for each thread.
class Stager {
 public:
  /// Only the columns that `wanted` names in lower case are copied, or all if it is empty.
  Stager(FileStore& store, const FileTable& table, size_t file, const std::set<std::string>& wanted);
  ~Stager();

  [[nodiscard]] StagedNote stage(size_t partition, const Path& path);
  /// The most memory that a stager of this table holds.
  [[nodiscard]] static uint64_t bytes(const FileTable& table);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace::sql
