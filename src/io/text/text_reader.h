#pragma once

#include <arrow/array/builder_binary.h>

#include "io/source_reader.h"
#include "io/text/record_cutter.h"
#include "values/cell_converter.h"

namespace headrace {

/// What readers of text formats share: partitions, bad rows and kept text.
class TextReader : public SourceReader {
 public:
  bool start(size_t partition) final;
  bool read(Batch& batch, size_t rows) final;
  void check_unchanged() final { file_.check_unchanged(); }
  [[nodiscard]] bool at_end() final;
  [[nodiscard]] uint64_t bad_rows() const final { return bad_rows_; }
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() final;

 protected:
  explicit TextReader(ReadJob job);

  /// Appends all of a chunk's rows at once. If it returns false, the chunk is read again, record by record.
  virtual bool parse_chunk(const TextChunk& /*chunk*/, Batch& /*batch*/) { return false; }
  /// Appends one cell to each column and, last of all, to each kept column. Returns false for a record that is no row.
  /// Throws an Error for a bad one.
  virtual bool parse_record(std::string_view record, uint64_t line, Batch& batch) = 0;

  /// Called once, when a stream has been read to its end, with the last of its text.
  virtual void check_tail(const SourceFile& /*file*/, std::string_view /*tail*/) {}

  [[nodiscard]] std::string place(uint64_t line) const;
  /// Empty text is null.
  void keep(size_t index, std::string_view text);

  const ReadJob job_;
  const NullWords nulls_;
  std::vector<CellConverter> converters_;

 private:
  /// Charges what the chunk will take, as it is parsed and in the batch.
  void make_room(const TextChunk& chunk, const Batch& batch, bool is_sparse);
  void parse_records(const TextChunk& chunk, Batch& batch);

  SourceFile file_;
  RecordCutter cutter_;
  const size_t partition_records_;
  size_t records_passed_ = 0;
  size_t records_left_ = 0;
  uint64_t bad_rows_ = 0;
  bool has_seen_end_ = false;
  std::vector<arrow::StringBuilder> kept_;
};

}  // namespace headrace
