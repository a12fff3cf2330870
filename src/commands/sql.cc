#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include "commands/make_command.h"
#include "headrace/engine.h"
#include "io/columnar/arrow_values.h"
#include "io/columnar/columnar_formats.h"
#include "io/source/file_names.h"
#include "job/input.h"
#include "job/row_output.h"
#include "sql/partitions.h"

namespace headrace {
namespace {

using Use = sql::QueryRequest::Use;

constexpr uint64_t kDefaultPartitionBytes = 128 * kMiB;

enum class Shape : uint8_t { kPrinted, kParquet, kText, kFolder, kReturned };

Shape shape_of(const SqlOptions& options) {
  const bool is_partitioned = !options.partition_by.empty() || options.partition_size;
  if (is_partitioned && (options.output.empty() || has_table_ending(options.output))) {
    throw Error(ErrorKind::kUsage, "bad_output", "partitions go into a folder, as Parquet",
                "Pass [-o DIR], with no file ending."_msg);
  }
  if (options.partition_size && *options.partition_size < 4 * kKiB)
    throw Error(ErrorKind::kUsage, "bad_option", "[--partition-size] is too small"_msg, "Give a size such as 128MiB.");
  if (options.run.in_memory.take_rows) return Shape::kReturned;
  if (options.output.empty()) return Shape::kPrinted;
  std::error_code ignored;
  if (is_partitioned || std::filesystem::is_directory(options.output, ignored) ||
      (options.output != "-" && format_ending(options.output).empty()))
    return Shape::kFolder;
  return TableWriter::is_parquet(options.output) ? Shape::kParquet : Shape::kText;
}

/// Runs a query and delivers its rows.
class SqlJob {
 public:
  SqlJob(Job& job, const SqlOptions& options, Shape shape)
      : job_(job),
        options_(options),
        database_(job.context, job.files),
        query_(job.context, job.store, job.files, database_, request(shape)) {
    for (const sql::ResultColumn& column : query_.columns()) result_.columns.emplace_back(column.name, column.type);
    if (const std::optional<std::string> scan = query_.as_plain_scan()) {
      rows_ = *scan;
      return;
    }
    sources_ = query_.run();
    std::vector<Path> paths;
    std::ranges::transform(sources_, std::back_inserter(paths), &Source::path);
    rows_ = "SELECT * FROM " + sql::read_parquet(paths, paths.size() > 1);
    result_.rows = query_.report().rows;
  }

  void print() {
    database_.widen();
    database_.set_run_settings({});
    if (sources_.empty()) result_.rows = std::stoull(database_.value(formatted("SELECT count(*) FROM ({})", rows_)));
    // The rows may be long, so they come through a file, once DuckDB has given its memory back.
    const uint64_t rows = result_.rows;
    rows_ = formatted("{} LIMIT {}", rows_, options_.max_rows);
    materialise();
    result_.rows = rows;
    read_result([](const std::shared_ptr<arrow::Schema>&) {},
                [&](const std::shared_ptr<arrow::RecordBatch>& batch) { keep_for_printing(*batch); });
  }

  void write_folder(OutputFolder& folder) {
    database_.widen();
    std::tie(result_.rows, result_.files) = sql::write_partitions(
        job_.context, job_.files, database_, rows_, query_.columns(),
        {options_.partition_by, options_.partition_size.value_or(kDefaultPartitionBytes)}, folder);
    query_.check_unchanged();
    folder.commit();
  }

  void write_parquet() {
    if (sources_.size() != 1) materialise();
    database_.stop();
    const File file = File::open(sources_[0].path);
    const uint64_t size = FileStore::parquet_size(file);
    Destination destination(job_.context, options_.output);
    Bytes buffer;
    for (uint64_t done = 0; done < size; done += buffer.size()) {
      buffer.resize(std::min(kMiB, size - done));
      file.read_exactly(done, buffer);
      destination.append(buffer);
      job_.context.check_cancelled();
    }
    destination.commit();
    result_.files = 1;
  }

  void write_text(BadRowsFile& bad_rows) {
    if (sources_.empty()) materialise();
    database_.stop();
    const FileTable table(job_.context, job_.store, sources_, {.format = "parquet"}, {.wanted = Schema()},
                          TableUse::kStreamed);
    RowOutput output;
    for (const FileColumn& item : table.file_columns(0)) output.kept.push_back(item.column.name);
    TableWriter writer(job_.context, options_.output, arrow::schema(table.kept_fields(output.kept)), options_.raw_csv);
    write_rows(job_.context, table, read_tasks(table, job_.context.pool().size()), RowMarks(job_.context), output,
               writer, bad_rows);
    writer.commit();
    result_.files = 1;
  }

  void return_rows() {
    if (sources_.size() != 1) materialise();
    std::optional<ReturnedRows> rows;
    job_.context.begin("returning", static_cast<double>(result_.rows));
    read_result(
        [&](std::shared_ptr<arrow::Schema> schema) { rows.emplace(job_.context, job_.in_memory, std::move(schema)); },
        [&](std::shared_ptr<arrow::RecordBatch> batch) {
          job_.context.advance(static_cast<double>(batch->num_rows()), batch->num_rows());
          rows.value().add(std::move(batch));
        });
    rows.value().commit();
  }

  void list_bad_rows(BadRowsFile& file) {
    for (const auto& [table, partitions] : query_.tables()) file.append_from(*table, partitions);
  }

  SqlResult finish() {
    database_.stop();
    result_.output = display_name(options_.output);
    result_.query = query_.report();
    result_.query.rows = result_.rows;
    return result_;
  }

 private:
  [[nodiscard]] sql::QueryRequest request(Shape shape) const {
    sql::QueryRequest request = query_request(job_, options_.data, {options_.sql, options_.tables}, options_.read);
    request.use = shape == Shape::kText ? Use::kText : shape == Shape::kPrinted ? Use::kPrinted : Use::kParquet;
    return request;
  }

  /// Stops DuckDB, and reads the one file that the result is in.
  void read_result(const std::function<void(std::shared_ptr<arrow::Schema>)>& take_schema,
                   const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& take_rows) {
    database_.stop();
    const Reservation memory = job_.context.budget().reserve(8 * kMiB, "reading the result");
    sources_.at(0).observe(job_.context);
    const SourceFile file(job_.context, sources_[0], memory.bytes());
    take_schema(parquet_outline(file).first);
    try {
      read_parquet_batches(file, take_rows);
    } catch (...) {
      file.memory().rethrow_refusal();
      throw;
    }
  }

  void keep_for_printing(const arrow::RecordBatch& batch) {
    // Each cell is copied on its way into the table and the JSON, where escapes may lengthen it.
    constexpr uint64_t kCopies = 8;
    const uint64_t bytes =
        arrow::util::TotalBufferSize(batch) + batch.num_rows() * batch.num_columns() * sizeof(std::string);
    const uint64_t rows_left = std::min<uint64_t>(result_.rows, options_.max_rows) - result_.first_rows.size();
    job_.context.budget().expect_more(kCopies * bytes * rows_left / std::max<uint64_t>(batch.num_rows(), 1));
    job_.context.budget().grow(printed_memory_, kCopies * bytes, "the printed rows");
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      auto& cells = result_.first_rows.emplace_back();
      for (const auto& column : batch.columns())
        cells.push_back(column->IsNull(row) ? std::nullopt : std::optional(text_at(*column, row)));
    }
  }

  /// Gathers the result's rows into one file.
  void materialise() {
    const Path path = job_.files.work_folder().new_path(".parquet");
    database_.widen();
    database_.set_run_settings({});
    job_.context.begin("querying", 1);
    result_.rows = database_.copy(rows_, query_.columns().size(), path);
    query_.check_unchanged();
    sources_ = {{.name = "the query's result", .path = path, .origin = Source::Origin()}};
  }

  Job& job_;
  const SqlOptions& options_;
  sql::Database database_;
  sql::Query query_;
  std::vector<Source> sources_;  ///< The result's files. A plain scan has none.
  std::string rows_;             ///< SQL that gives the result.
  SqlResult result_;
  Reservation printed_memory_;
};

void add_sql_options(OptionList& list, SqlOptions& options) {
  list.text("QUERY", "", options.sql, "One SELECT in DuckDB's dialect, or @FILE. DATA, if given, is its table `data`")
      .of_type(Option::Type::kQuery);
  add_data_argument(list, options.data);
  add_tables(list, options.tables);
  list.path("output", "FILE|DIR", options.output,
            "A .parquet, .csv or .tsv file, a folder, or - for CSV. Default: print a table");
  list.names("partition-by", options.partition_by, "Make a key=value folder for each value of these columns");
  list.size("partition-size", options.partition_size, "About how large a folder's files may be. Default: 128MiB");
  list.number<uint32_t>("max-rows", "N", options.max_rows, 0, 10'000, "The most rows to print. Default: 100");
  add_raw_csv(list, options.raw_csv);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

/// Rows that go to no file are what was asked for, so they are printed even under --quiet.
std::string unwritten_rows_text(const SqlResult& result) { return result.output.empty() ? rows_text(result) : ""; }

}  // namespace

SqlResult run_sql(const SqlOptions& options, const Observer& observer) {
  return run_guarded([&] {
    refuse_cluster(options.run, "sql", "Leave out [--scheduler], or use a Dask DataFrame."_msg);
    const Shape shape = shape_of(options);
    Job job(options.run, observer,
            JobFiles().reads(options.data, {options.sql, options.tables}).writes(options.output, options.read));
    std::optional<OutputFolder> folder;
    if (shape == Shape::kFolder) folder.emplace(options.output);
    if (shape == Shape::kParquet || shape == Shape::kText) std::ignore = Destination(job.context, options.output);

    SqlJob query(job, options, shape);
    BadRowsFile bad_rows(job.context, options.read, options.output);
    query.list_bad_rows(bad_rows);
    job.context.timed("save", [&] {
      switch (shape) {
        case Shape::kPrinted: query.print(); break;
        case Shape::kParquet: query.write_parquet(); break;
        case Shape::kText: query.write_text(bad_rows); break;
        case Shape::kReturned: query.return_rows(); break;
        case Shape::kFolder: query.write_folder(*folder); break;
      }
    });
    bad_rows.commit();
    SqlResult result = query.finish();
    result.query.cache.enabled = job.store.has_disk();
    result.skipped_rows = bad_rows.count();
    result.run = job.report();
    return result;
  });
}

Command sql_command() {
  return make_command(
      {.name = "sql",
       .summary = "Run a query within the memory budget, and print or write its rows",
       .example = "headrace sql 'SELECT carrier, avg(arr_delay) FROM flights GROUP BY 1' --table flights=flights/"},
      add_sql_options, run_sql, unwritten_rows_text);
}

}  // namespace headrace
