#pragma once

#include "analyze/id_columns.h"
#include "io/file_table.h"

namespace headrace {

/// A table that adds some of its files' columns to a base table as IdColumns, which keep ids exact.
class IdTable final : public Table {
 public:
  /// Without `keeps_text`, an id has only its key.
  IdTable(const FileTable& base, std::vector<std::string> names, bool keeps_text);

  /// Returns the columns of the id `names[index]`.
  [[nodiscard]] IdColumns id(size_t index) const { return {base_.schema().size() + index * IdColumns::kWidth}; }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] const std::vector<TableFile>& files() const override { return files_; }
  [[nodiscard]] std::unique_ptr<RowReader> open(size_t file) const override;
  [[nodiscard]] std::string spell(size_t column, double value) const override { return base_.spell(column, value); }

 private:
  const FileTable& base_;
  const std::vector<std::string> names_;
  const bool keeps_text_;
  Schema schema_;
  std::vector<TableFile> files_;
};

}  // namespace headrace
