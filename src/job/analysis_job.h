#pragma once

#include "headrace/analysis.h"
#include "io/output/table_writer.h"
#include "job/input.h"
#include "scan/block_source.h"

namespace headrace {

/// The job behind describe, anomalies and graph. It reads their input without rounding, and reports on the run.
class AnalysisJob {
 public:
  /// `choose` receives the usable columns, and returns the names of those to decode. `output` may be empty.
  AnalysisJob(const char* command, const AnalysisOptions& options, const std::string& output, const std::string& report,
              const Observer& observer, std::function<std::vector<std::string>(const Schema&)> choose);

  [[nodiscard]] Context& context() { return job_.context; }
  [[nodiscard]] const FileTable& table() const { return input_.table(); }
  [[nodiscard]] const RowMarks& marks() const { return input_.marks(); }
  [[nodiscard]] BlockSource source(const Table& table) { return {job_.context, job_.store, table, input_.marks()}; }
  [[nodiscard]] BadRowsFile& bad_rows() { return bad_rows_; }
  /// Returns the schema indices of the table's columns, in the order that they have in the files.
  [[nodiscard]] std::vector<size_t> column_order() const;
  /// Throws an Error if `rows` is 0.
  void expect_rows(uint64_t rows) const;

  /// Whether rows that are written go to the caller, and cannot be taken back.
  [[nodiscard]] bool streams_rows() const { return job_.in_memory.streams_rows; }
  /// Returns a writer to the output file or, if the caller takes the rows, to the caller.
  [[nodiscard]] std::unique_ptr<TableWriter> writer(const TableOptions& options, std::shared_ptr<arrow::Schema> schema);

  /// Commits the file of bad rows, and fills in every field of `result` except `rows`.
  void finish(const BlockSource& source, AnalysisResult& result);

 private:
  Job job_;
  Input input_;
  BadRowsFile bad_rows_;
};

}  // namespace headrace
