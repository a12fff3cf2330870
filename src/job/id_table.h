#pragma once

#include "analyze/id_columns.h"
#include "io/file_table.h"

namespace headrace {

/// A table with some of its files' columns added exactly, as IdColumns.
class IdTable final : public Table {
 public:
  /// Without `keeps_text`, an id has only its key.
  IdTable(const FileTable& base, std::vector<std::string> names, bool keeps_text);

  /// Of one of `names`.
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
