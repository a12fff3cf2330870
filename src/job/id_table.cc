#include "job/id_table.h"

#include <arrow/array.h>

#include "io/columnar/arrow_values.h"

namespace headrace {
namespace {

class IdAppender {
 public:
  IdAppender(BatchColumn* columns, bool keeps_text) : columns_(columns), keeps_text_(keeps_text) {}

  void append(const arrow::Array& array) {
    if (array.null_count() == 0 && array.type_id() == arrow::Type::INT64) return append_integers<int64_t>(array);
    if (array.null_count() == 0 && array.type_id() == arrow::Type::INT32) return append_integers<int32_t>(array);
    for (int64_t row = 0; row < array.length(); ++row) {
      const std::string cell = array.IsNull(row) ? "" : text_at(array, row);
      const std::string_view text = trim(cell);
      const std::optional<int64_t> number = plain_integer(text);
      if (number) {
        append_key(*number);
      } else {
        append_key(text.empty() ? 0 : hash64(text));
      }
      columns_[IdColumns::kGap].hashes.push_back(text.empty() ? 1 : 0);
      if (keeps_text_ && !number && !text.empty()) append_text(text);
      columns_[IdColumns::kText].end_cell();
    }
  }

 private:
  template <class Integer>
  void append_integers(const arrow::Array& array) {
    for (const Integer number : std::span(array.data()->GetValues<Integer>(1), array.length()))
      append_key(int64_t{number});
    for (const IdColumns::Part part : {IdColumns::kGap, IdColumns::kText})
      columns_[part].append_missing(array.length());
  }

  void append_key(uint64_t key) {
    columns_[IdColumns::kLow].hashes.push_back(static_cast<uint32_t>(key));
    columns_[IdColumns::kHigh].hashes.push_back(static_cast<uint32_t>(key >> 32));
  }

  void append_text(std::string_view text) {
    std::vector<SparseValue>& values = columns_[IdColumns::kText].values;
    const size_t words = text.size() / sizeof(SparseValue) + 1;
    values.resize(values.size() + words);
    const std::span bytes = std::as_writable_bytes(std::span(values).last(words));
    std::ranges::fill(bytes, static_cast<std::byte>(bytes.size() - text.size()));
    std::memcpy(bytes.data(), text.data(), text.size());
  }

  BatchColumn* columns_;
  bool keeps_text_;
};

class IdReader final : public RowReader {
 public:
  IdReader(std::unique_ptr<SourceReader> inner, const Schema& schema, bool keeps_text)
      : inner_(std::move(inner)), own_(schema), keeps_text_(keeps_text) {}

  bool start(size_t partition) override { return inner_->start(partition); }
  void check_unchanged() override { inner_->check_unchanged(); }
  [[nodiscard]] bool at_end() override { return inner_->at_end(); }
  [[nodiscard]] uint64_t bad_rows() const override { return inner_->bad_rows(); }

  bool read(Batch& batch, size_t rows) override {
    batch.clear();
    if (!inner_->read(own_, rows)) return false;
    batch.rows = own_.rows;
    size_t next = 0;
    for (const BatchColumn& column : own_.columns) batch.columns[next++].append(column, 0, own_.rows);
    for (const auto& array : inner_->take_kept()) {
      IdAppender(&batch.columns[next], keeps_text_).append(*array);
      next += IdColumns::kWidth;
    }
    return true;
  }

 private:
  const std::unique_ptr<SourceReader> inner_;
  Batch own_;
  const bool keeps_text_;
};

}  // namespace

IdTable::IdTable(const FileTable& base, std::vector<std::string> names, bool keeps_text)
    : base_(base), names_(std::move(names)), keeps_text_(keeps_text), schema_(base.schema()), files_(base.files()) {
  for (const std::string& name : names_) {
    for (size_t part = 0; part < IdColumns::kWidth; ++part)
      schema_.push_back({name, part == IdColumns::kText ? ColumnType::kList : ColumnType::kString});
  }
  std::map<const FileColumns*, std::shared_ptr<FileColumns>> widened;
  for (size_t f = 0; f < files_.size() && !names_.empty(); ++f) {
    TableFile& file = files_[f];
    std::shared_ptr<FileColumns>& columns = widened[file.columns.get()];
    if (!columns) {
      columns = std::make_shared<FileColumns>(*file.columns);
      for (size_t c = base.schema().size(); c < schema_.size(); ++c) {
        columns->schema.push_back(schema_[c]);
        columns->indices.push_back(c);
      }
    }
    file.columns = columns;
    // An id may come from the file's path.
    file.key = digest_of(file.key, names_, keeps_text, base.read_job(f).source.path_values);
    file.reader_bytes += kKeptBatchesBytes;
  }
}

std::unique_ptr<RowReader> IdTable::open(size_t file) const {
  return std::make_unique<IdReader>(base_.open(file, names_, nullptr), base_.files()[file].columns->schema,
                                    keeps_text_);
}

}  // namespace headrace
