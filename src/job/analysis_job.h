#pragma once

#include "headrace/analysis.h"
#include "io/output/table_writer.h"
#include "job/input.h"
#include "scan/block_source.h"

namespace headrace {

/// What describe, anomalies and graph share: their input, read exactly, and what they report of the run.
class AnalysisJob {
 public:
  /// `choose` gets the usable columns, and names those to decode. `output` is empty for a command without one.
  AnalysisJob(const char* command, const AnalysisOptions& options, const std::string& output, const std::string& report,
              const Observer& observer, std::function<std::vector<std::string>(const Schema&)> choose);

  [[nodiscard]] Context& context() { return job_.context; }
  [[nodiscard]] const FileTable& table() const { return input_.table(); }
  [[nodiscard]] const RowMarks& marks() const { return input_.marks(); }
  [[nodiscard]] BlockSource source(const Table& table) { return {job_.context, job_.store, table, input_.marks()}; }
  [[nodiscard]] BadRowsFile& bad_rows() { return bad_rows_; }
  /// The places in the table's schema of its columns, in the files' order.
  [[nodiscard]] std::vector<size_t> column_order() const;
  /// Throws an Error if there are no `rows`.
  void expect_rows(uint64_t rows) const;

  /// Whether rows that are written go to the caller, and cannot be taken back.
  [[nodiscard]] bool streams_rows() const { return job_.in_memory.streams_rows; }
  /// To the output, or to the caller.
  [[nodiscard]] std::unique_ptr<TableWriter> writer(const TableOptions& options, std::shared_ptr<arrow::Schema> schema);

  /// Fills in all of `result` but its rows.
  void finish(const BlockSource& source, AnalysisResult& result);

 private:
  Job job_;
  Input input_;
  BadRowsFile bad_rows_;
};

}  // namespace headrace
