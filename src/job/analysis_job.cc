#include "job/analysis_job.h"
#include "job/side_files.h"

namespace headrace {
namespace {

/// Checks the options before any work starts, and returns the files that they name.
JobFiles checked_files(const char* command, const AnalysisOptions& options, const std::string& output,
                       const std::string& report) {
  refuse_cluster(options.run, command, "Leave out [--scheduler]."_msg);
  if (!output.empty()) std::ignore = TableWriter::is_parquet(output);
  return JobFiles().reads(options.data, options.query).writes(output, options.read).writes_report(report);
}

}  // namespace

AnalysisJob::AnalysisJob(const char* command, const AnalysisOptions& options, const std::string& output,
                         const std::string& report, const Observer& observer,
                         std::function<std::vector<std::string>(const Schema&)> choose)
    : job_(options.run, observer, checked_files(command, options, output, report)),
      input_(job_, {.data = options.data,
                    .query = options.query,
                    .read = options.read,
                    .columns = {.is_exact = true, .choose = std::move(choose)}}),
      bad_rows_(job_.context, options.read, output) {
  check_report(job_.context, report);
  input_.table().remember(job_.store, false);
  input_.list_bad_rows(bad_rows_);
}

std::vector<size_t> AnalysisJob::column_order() const {
  std::vector<size_t> order;
  for (const std::string& name : table().names_in_order()) {
    const std::optional<size_t> place = find_column(table().schema(), name);
    if (place && std::ranges::count(order, *place) == 0) order.push_back(*place);
  }
  return order;
}

void AnalysisJob::expect_rows(uint64_t rows) const {
  if (rows > 0) return;
  const uint64_t excluded = marks().excluded_rows();
  throw Error(ErrorKind::kData, "no_rows",
              excluded > 0 ? formatted("[--where] leaves none of the {}"_msg, plural(excluded, "row"))
                           : table().files()[0].name + " has no usable row",
              "[`headrace sql`] shows the values that a column has."_msg);
}

std::unique_ptr<TableWriter> AnalysisJob::writer(const TableOptions& options, std::shared_ptr<arrow::Schema> schema) {
  if (job_.in_memory.take_rows) return std::make_unique<TableWriter>(context(), job_.in_memory, std::move(schema));
  return std::make_unique<TableWriter>(context(), options.output, std::move(schema), options.raw_csv);
}

void AnalysisJob::finish(const BlockSource& source, AnalysisResult& result) {
  bad_rows_.commit();
  result.skipped_rows += bad_rows_.count();
  result.query = input_.query_report();
  result.cache = job_.cache_report({});
  source.report(result.cache);
  result.run = job_.report();
}

}  // namespace headrace
