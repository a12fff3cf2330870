#pragma once

#include <numeric>

#include "base/archive.h"
#include "base/text.h"
#include "data/table.h"

namespace headrace {

/// Files of one partition each, whose rows a function makes from a random word.
class MadeTable final : public Table {
 public:
  using RowMaker = void (*)(uint64_t bits, Batch&);

  MadeTable(Schema schema, size_t files, RowMaker make_row) : schema_(std::move(schema)), make_row_(make_row) {
    std::vector<size_t> indices(schema_.size());
    std::iota(indices.begin(), indices.end(), 0);
    const auto columns = std::make_shared<FileColumns>(FileColumns{schema_, indices, schema_.size()});
    for (uint64_t file = 0; file < files; ++file)
      files_.push_back({"generated", columns, digest_of(file), "new file", 1, 1, kMiB});
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] const std::vector<TableFile>& files() const override { return files_; }
  [[nodiscard]] std::unique_ptr<RowReader> open(size_t file) const override {
    return std::make_unique<Reader>(uint64_t{file} << 32, rows, make_row_);
  }
  [[nodiscard]] std::string spell(size_t /*column*/, double value) const override { return format_number(value); }

  size_t rows = 0;  ///< In each file.

 private:
  class Reader final : public RowReader {
   public:
    Reader(uint64_t first, size_t count, RowMaker make_row) : row_(first), end_(first + count), make_row_(make_row) {}

    bool start(size_t partition) override { return partition == 0; }
    void check_unchanged() override {}
    bool at_end() override { return true; }
    bool read(Batch& batch, size_t count) override {
      for (batch.clear(); batch.rows < count && row_ < end_; ++batch.rows) make_row_(mix64(row_++), batch);
      return batch.rows > 0;
    }

   private:
    uint64_t row_;
    uint64_t end_;
    RowMaker make_row_;
  };

  Schema schema_;
  RowMaker make_row_;
  std::vector<TableFile> files_;
};

}  // namespace headrace
