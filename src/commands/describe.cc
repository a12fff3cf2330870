#include <arrow/array.h>

#include "analyze/describe/description.h"
#include "commands/make_command.h"
#include "io/columnar/arrow_values.h"
#include "job/analysis_job.h"
#include "job/side_files.h"
#include "report/report.h"

namespace headrace {
namespace {

/// The text of a frequent value is cut to this size in the result.
constexpr size_t kMaxNameBytes = 4096;

void find_names(Context& context, const FileTable& table, size_t file, size_t partition,
                DescriptionRequest::Names& names) {
  const FileColumns& columns = *table.files()[file].columns;
  std::vector<size_t> places;  // The index of each kept column among the file's columns.
  std::vector<std::string> kept;
  for (size_t c = 0; c < columns.indices.size(); ++c) {
    const auto wanted = names.lower_bound({columns.indices[c], 0});
    if (wanted == names.end() || wanted->first.first != columns.indices[c]) continue;
    places.push_back(c);
    kept.push_back(columns.schema[c].name);
  }
  if (kept.empty()) return;
  const Reservation memory =
      context.budget().reserve(table.files()[file].reader_bytes + kKeptBatchesBytes, "reading the data");
  const auto reader = table.open(file, kept, nullptr);
  Batch batch(columns.schema);
  reader->start(partition);
  for (size_t left = names.size(); left > 0 && reader->read(batch, batch_rows(columns.width));
       context.check_cancelled()) {
    const auto arrays = reader->take_kept();
    for (size_t k = 0; k < places.size(); ++k) {
      for (size_t row = 0; row < batch.rows; ++row) {
        const auto name = names.find({columns.indices[places[k]], batch.columns[places[k]].hashes[row]});
        if (name == names.end() || !name->second.empty()) continue;
        name->second = shortened(trim(text_at(*arrays[k], static_cast<int64_t>(row))), kMaxNameBytes);
        --left;
      }
    }
  }
  reader->check_unchanged();
}

DescribeResult run_describe(const DescribeOptions& options, const Observer& observer) {
  AnalysisJob job("describe", options, "", options.report, observer, [&](const Schema& all) {
    std::vector<std::string> names = options.columns.empty() ? column_names(all) : std::vector<std::string>();
    for (const std::string& name : options.columns)
      names.push_back(all[require_column(all, name, "[--columns]"_msg)].name);
    if (!options.target.empty()) names.push_back(all[require_column(all, options.target, "[--target]"_msg)].name);
    return names;
  });
  const FileTable& table = job.table();
  DescriptionRequest request{
      job.column_order(), std::nullopt, options.columns.empty(),
      [&](size_t file, size_t partition, auto& names) { find_names(job.context(), table, file, partition, names); }};
  if (!options.target.empty()) request.target = find_column(table.schema(), options.target);
  if (request.target && kind_of(table.schema()[*request.target].type) == CellKind::kSparse) {
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--target]: {} has several values in each row"_msg, quote(options.target)),
                "Name a column of numbers or labels.");
  }
  BlockSource source = job.source(table);
  DescribeResult result;
  describe_table(source, request, result);
  job.bad_rows().append_from(table, source.partitions_with_bad_rows());
  job.expect_rows(result.rows);
  job.finish(source, result);
  save_report(job.context(), options.report, [&] { return to_page(to_html(result)); });
  return result;
}

void add_describe_options(OptionList& list, DescribeOptions& options) {
  add_data_argument(list, options.data);
  list.text("target", "COL", options.target, "Also show how each column relates to this one");
  list.names("columns", options.columns, "Default: all");
  add_report(list, options.report);
  add_query(list, options.query);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

DescribeResult describe(const DescribeOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_describe(options, observer); });
}

Command describe_command() {
  return make_command({.name = "describe",
                       .summary = "Sum up each column, and flag what would trouble a model",
                       .example = "headrace describe sales/ --target churned"},
                      add_describe_options, describe, tables_text);
}

}  // namespace headrace
