// The base class of the readers for text formats.
#pragma once

#include <arrow/array/builder_binary.h>

#include "io/source_reader.h"
#include "io/text/record_cutter.h"
#include "values/cell_converter.h"

namespace headrace {

/// Handles what all text formats share: partitions, bad rows and kept columns. A subclass parses the records.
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
  /// Appends one cell to each column and, once nothing can fail, to each kept column. Returns false if the record is
  /// not a row, such as a repeated header. Throws an Error if the record is malformed.
  virtual bool parse_record(std::string_view record, uint64_t line, Batch& batch) = 0;

  /// Called once with the end of the text, when a stream whose end the probe did not see has been read through.
  virtual void check_tail(const SourceFile& /*file*/, std::string_view /*tail*/) {}

  [[nodiscard]] std::string place(uint64_t line) const;
  /// Appends a cell to the kept column at `index`. Empty text becomes null.
  void keep(size_t index, std::string_view text);

  const ReadJob job_;
  const NullWords nulls_;
  std::vector<CellConverter> converters_;

 private:
  /// Charges the memory that `chunk` will take, in the parser and in the batch.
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
