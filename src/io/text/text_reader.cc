#include "io/text/text_reader.h"

#include "io/arrow_status.h"

namespace headrace {

TextReader::TextReader(ReadJob job)
    : job_(std::move(job)),
      nulls_(job_.options),
      file_(job_.context, job_.source, job_.reserved_bytes()),
      cutter_(file_, job_.layout.dialect, job_.layout.starts.at(0)),
      partition_records_(partition_rows(job_.layout.width)),
      kept_(job_.kept.size()) {
  for (const ColumnPlan& plan : job_.plans) converters_.emplace_back(plan, nulls_);
}

bool TextReader::start(size_t partition) {
  records_left_ = partition_records_;
  bad_rows_ = 0;
  if (job_.layout.partitions > 0) {
    if (partition < job_.layout.partitions) cutter_.seek(job_.layout.starts.at(partition));
    return partition < job_.layout.partitions;
  }
  return file_.with_file_errors([&] {
    constexpr size_t kStep = 16384;
    const size_t first_record = partition * partition_records_;
    while (records_passed_ < first_record) {
      const size_t step = cutter_.skip(std::min(kStep, first_record - records_passed_));
      job_.context.check_cancelled();
      if (step == 0) break;
      records_passed_ += step;
    }
    return !cutter_.at_end();
  });
}

bool TextReader::at_end() {
  return file_.with_file_errors([&] { return cutter_.at_end(); });
}

bool TextReader::read(Batch& batch, size_t rows) {
  batch.clear();
  const bool is_sparse = job_.has_sparse_columns();
  const uint64_t start = cutter_.position().offset;
  // Only sparse and kept cells grow with their text, so only they limit how much text a batch takes.
  uint64_t end = UINT64_MAX;
  if (is_sparse) {
    end = start + kBatchBytes / kSparseBytesPerChar;
  } else if (!kept_.empty()) {
    end = start + kBatchBytes;
  }
  file_.with_file_errors([&] {
    while (batch.rows < rows && records_left_ > 0 && (batch.rows == 0 || cutter_.position().offset < end)) {
      const TextChunk chunk = cutter_.next(std::min(rows - batch.rows, records_left_), end);
      if (chunk.records == 0) break;
      make_room(chunk, batch, is_sparse);
      records_left_ -= chunk.records;
      records_passed_ += chunk.records;
      if (parse_chunk(chunk, batch)) {
        batch.rows += chunk.records;
      } else {
        parse_records(chunk, batch);
      }
    }
    if (job_.layout.is_end_unseen && !has_seen_end_ && cutter_.at_end()) {
      has_seen_end_ = true;
      check_tail(file_, cutter_.tail());
    }
  });
  return batch.rows > 0;
}

void TextReader::make_room(const TextChunk& chunk, const Batch& batch, bool is_sparse) {
  const uint64_t size = chunk.text.size();
  uint64_t kept_bytes = kept_.empty() ? 0 : size;
  for (const arrow::StringBuilder& builder : kept_) kept_bytes += builder.value_data_length();
  const bool doubles_items = std::ranges::any_of(
      job_.plans, [](const ColumnPlan& plan) { return plan.source.rules.list_role == ListRole::kBoth; });
  const uint64_t values_per_item = doubles_items ? 2 : 1;
  file_.memory().hold(ReadMemory::Use::kParsing, parsing_bytes(job_.layout.format, size));
  file_.memory().hold(ReadMemory::Use::kBatch,
                      batch_memory(batch, kept_bytes, is_sparse ? values_per_item * kSparseBytesPerChar * size : 0));
}

void TextReader::parse_records(const TextChunk& chunk, Batch& batch) {
  const auto roll_back = [&] {
    for (BatchColumn& column : batch.columns) column.truncate(batch.rows);
  };
  roll_back();
  for_each_record(chunk, job_.layout.dialect, [&](std::string_view record, uint64_t line) {
    try {
      batch.rows += parse_record(record, line, batch) ? 1 : 0;
    } catch (const Error& error) {
      // A runaway quote swallows an unknown number of good rows, so that error is never skipped.
      if (error.code() != "bad_cell" && error.code() != "bad_row") throw;
      const std::string message = error.what();
      if (!job_.options.skip_bad_rows)
        throw Error(error.kind(), error.code(),
                    error.marked() + " To go on without such rows, pass [--bad-rows skip]."_msg);
      ++bad_rows_;
      roll_back();
      const size_t start = place(line).size() + 2;
      if (job_.on_bad_row) job_.on_bad_row({line, message.substr(start, message.find('\n') - start), record});
    }
  });
}

std::string TextReader::place(uint64_t line) const { return formatted("{}, line {}", job_.source.name, line); }

void TextReader::keep(size_t index, std::string_view text) {
  check(text.empty() ? kept_[index].AppendNull() : kept_[index].Append(text));
}

std::vector<std::shared_ptr<arrow::Array>> TextReader::take_kept() {
  std::vector<std::shared_ptr<arrow::Array>> arrays;
  arrays.reserve(kept_.size());
  for (arrow::ArrayBuilder& builder : kept_) arrays.push_back(check(builder.Finish()));
  return arrays;
}

}  // namespace headrace
