#include "analyze/anomalies/plots.h"
#include "analyze/anomalies/seasonal.h"
#include "commands/make_command.h"
#include "io/columnar/arrow_values.h"
#include "io/output/arrays.h"
#include "job/analysis_job.h"
#include "job/id_table.h"
#include "job/row_output.h"
#include "job/side_files.h"
#include "report/report.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

// These two arrays are in the order of AnomalyMethod.
constexpr std::array kMethodNames{"zscore", "iqr", "mad", "density", "seasonal"};
constexpr std::array kUsualThresholds{3.0, 1.5, 3.5, 1.5, 5.0};
// A report shows at most this many columns of a row, and this many bytes of a cell.
constexpr size_t kMaxShownColumns = 40;
constexpr size_t kMaxShownBytes = 60;

void check_options(const AnomalyOptions& options) {
  if (options.rate && options.threshold)
    throw bad_option("[--rate] and [--threshold] both choose the anomalies"_msg, "Give one of them.");
  using enum AnomalyMethod;
  for (const auto& [name, is_given, method] : {std::tuple("[--time]"_msg, !options.time.empty(), kSeasonal),
                                               {"[--by]"_msg, !options.by.empty(), kSeasonal},
                                               {"[--period]"_msg, !options.periods.empty(), kSeasonal},
                                               {"[--neighbours]"_msg, options.neighbours.has_value(), kDensity},
                                               {"[--sample-rows]"_msg, options.sample_rows.has_value(), kDensity},
                                               {"[--no-scaling]"_msg, options.no_scaling, kDensity}}) {
    const char* wanted = kMethodNames.at(static_cast<size_t>(method));
    if (is_given && options.method != method)
      throw bad_option(formatted("{} is only for the method {}", name, wanted),
                       formatted("Pass [--method {}], or leave it out."_msg, wanted));
  }
}

/// The columns that are scored and the time column, if there is one, as the table names them.
struct ColumnChoice {
  std::vector<std::string> scored;
  std::string time;

  std::vector<std::string> make(const AnomalyOptions& options, const Schema& all) {
    const auto numbers = [&](const std::string& name, const char* option) {
      const Column& column = all[require_column(all, name, option)];
      if (kind_of(column.type) == CellKind::kNumber) return column.name;
      throw bad_option(formatted("{}: {} holds neither numbers nor times", option, quote(column.name)),
                       formatted("If it should, pass [--types {}={}]."_msg, printable(column.name),
                                 option == std::string("[--time]"_msg) ? "time" : "float"));
    };
    if (!options.time.empty()) time = numbers(options.time, "[--time]"_msg);
    if (const auto dated = std::ranges::find(all, ColumnType::kTime, &Column::type);
        options.method == AnomalyMethod::kSeasonal && time.empty() && dated != all.end()) {
      if (std::ranges::count(all, ColumnType::kTime, &Column::type) > 1)
        throw bad_option("several columns hold times",
                         formatted("Name the one to go by, as in [--time {}]."_msg, printable(dated->name)));
      time = dated->name;
    }
    std::set<std::string> taken{time};
    for (const std::string& name : options.by) taken.insert(all[require_column(all, name, "[--by]"_msg)].name);
    for (const std::string& name : options.columns) scored.push_back(numbers(name, "[--columns]"_msg));
    for (const Column& column : all) {
      const bool is_number = column.type == ColumnType::kInteger || column.type == ColumnType::kFloat;
      if (options.columns.empty() && is_number && !taken.contains(column.name)) scored.push_back(column.name);
    }
    if (scored.empty())
      throw Error(ErrorKind::kData, "no_numbers", "no column holds numbers to score",
                  "If one should, pass [--types NAME=float]."_msg);
    std::vector<std::string> names = scored;
    names.push_back(time);
    return names;
  }
};

std::vector<double> periods_of(const AnomalyOptions& options) {
  std::vector<double> periods;
  for (const std::string& text : options.periods) {
    if (periods.emplace_back(parse_duration(text).value_or(0)) <= 0)
      throw bad_option(formatted("[--period]: {} is not allowed"_msg, quote(text)),
                       "Give a time such as 1d, or a number of the time column's units.");
  }
  std::ranges::sort(periods);
  return periods;
}

/// The columns that the output adds to each input row.
class VerdictColumns {
 public:
  VerdictColumns(AnomalyMethod method, const std::vector<std::string>& scored, const ScoreThreshold& cut)
      : method_(method), scored_(scored), cut_(cut) {}

  /// Appends these columns to `fields`. If an input column has the same name, the added one gets underscores.
  [[nodiscard]] arrow::FieldVector after(Context& context, arrow::FieldVector fields) const {
    std::set<std::string> taken;
    for (const auto& field : fields) taken.insert(lower(field->name()));
    const auto add = [&](const std::string& wanted, const std::shared_ptr<arrow::DataType>& type) {
      std::string name = wanted;
      while (!taken.insert(name).second) name += '_';
      if (name != wanted)
        context.warn("renamed_column",
                     formatted("the data has a column {}, so the new one is {}", quote(wanted), quote(name)));
      fields.push_back(arrow::field(name, type));
    };
    add("score", arrow::float64());
    add("anomaly", arrow::int64());
    if (method_ != AnomalyMethod::kDensity) add("column", arrow::utf8());
    if (method_ == AnomalyMethod::kSeasonal) add("expected", arrow::float64());
    if (method_ == AnomalyMethod::kSeasonal) add("kind", arrow::utf8());
    return fields;
  }

  void append(const std::vector<AnomalyScore>& verdicts, uint64_t first_row, RowOutput::Arrays& arrays) const {
    const size_t rows = verdicts.size();
    const auto is_flagged = [&](size_t r) { return cut_.flags(verdicts[r], first_row + r); };
    const auto if_flagged = [&](size_t r, std::string_view text) {
      return is_flagged(r) ? std::optional(text) : std::nullopt;
    };
    arrays.push_back(number_array(rows, [&](size_t r) { return verdicts[r].score; }));
    arrays.push_back(
        array_from<arrow::Int64Builder>(rows, [&](size_t r) { return std::optional<int64_t>(is_flagged(r) ? 1 : 0); }));
    if (method_ == AnomalyMethod::kDensity) return;
    arrays.push_back(
        array_from<arrow::StringBuilder>(rows, [&](size_t r) { return if_flagged(r, scored_[verdicts[r].column]); }));
    if (method_ != AnomalyMethod::kSeasonal) return;
    arrays.push_back(number_array(rows, [&](size_t r) { return verdicts[r].expected; }));
    arrays.push_back(array_from<arrow::StringBuilder>(
        rows, [&](size_t r) { return if_flagged(r, verdicts[r].is_shift != 0 ? "level_shift" : "spike"); }));
  }

 private:
  const AnomalyMethod method_;
  const std::vector<std::string>& scored_;
  const ScoreThreshold cut_;
};

/// Copies the cells of the most unusual rows, and the names of the plotted series, from rows that are being written.
void copy_cells(const RowOutput::Arrays& arrays, uint64_t first, const std::vector<std::string>& names,
                const std::vector<std::string>& by, AnomalyResult& result) {
  const auto holds = [&](uint64_t row) {
    return row >= first && row - first < static_cast<uint64_t>(arrays[0]->length());
  };
  const auto cell = [&](size_t column, uint64_t row) {
    const auto place = static_cast<int64_t>(row - first);
    const std::string text = arrays[column]->IsNull(place) ? "" : text_at(*arrays[column], place);
    return shortened(text, kMaxShownBytes);
  };
  for (FlaggedRow& flagged : result.worst_rows) {
    if (!holds(flagged.row)) continue;
    flagged.cells.clear();
    for (size_t c = 0; c < result.shown_columns.size(); ++c) flagged.cells.push_back(cell(c, flagged.row));
  }
  for (SeriesPlot& plot : result.plots) {
    if (!holds(plot.row)) continue;
    std::vector<std::string> parts;
    for (size_t c = 0; c < names.size(); ++c) {
      if (std::ranges::count(by, lower(names[c]), lower) > 0) parts.push_back(names[c] + " = " + cell(c, plot.row));
    }
    plot.series = join(parts, ", ");
  }
}

void write(AnalysisJob& job, const AnomalyOptions& options, const VerdictColumns& columns, const AnomalyScores& sheet,
           const RowStarts& starts, AnomalyResult& result) {
  Context& context = job.context();
  const FileTable& table = job.table();
  const std::vector<std::string> names = table.names_in_order();
  result.shown_columns = names;
  result.shown_columns.resize(std::min(names.size(), kMaxShownColumns));
  const RowOutput output{.kept = names,
                         .added_columns = 5,
                         .annotate = [&](size_t file, size_t partition, uint64_t done, RowOutput::Arrays& arrays) {
                           const uint64_t first = starts.at({file, partition}) + done;
                           copy_cells(arrays, first, names, options.by, result);
                           columns.append(sheet.read(first, arrays[0]->length()), first, arrays);
                         }};
  write_widening(columns.after(context, table.kept_fields(output.kept, !job.streams_rows())),
                 [&](const arrow::FieldVector& fields) {
                   const std::unique_ptr<TableWriter> writer = job.writer(options, arrow::schema(fields));
                   BadRowsFile listed_already(context, false);
                   context.timed("save", [&] {
                     write_rows(context, table, read_tasks(table, context.pool().size()), job.marks(), output, *writer,
                                listed_already);
                     writer->commit();
                   });
                 });
}

AnomalyResult run_anomalies(const AnomalyOptions& options, const Observer& observer) {
  check_options(options);
  SeasonalRequest request{.periods = periods_of(options)};
  ColumnChoice choice;
  AnalysisJob job("anomalies", options, options.output, options.report, observer,
                  [&](const Schema& all) { return choice.make(options, all); });
  const Schema& schema = job.table().schema();
  AnomalyResult result;
  result.method = kMethodNames.at(static_cast<size_t>(options.method));
  result.output = display_name(options.output);
  for (const size_t c : job.column_order()) {
    if (schema[c].name == choice.time) request.time = c;
    if (std::ranges::count(choice.scored, schema[c].name) == 0) continue;
    request.columns.push_back(c);
    result.columns.push_back(schema[c].name);
  }
  result.has_dates = request.time && schema[*request.time].type == ColumnType::kTime;
  const IdTable table(job.table(), options.by, false);
  for (size_t i = 0; i < options.by.size(); ++i) request.by.push_back(table.id(i));

  BlockSource source = job.source(table);
  AnomalyScores sheet(job.context());
  const RowStarts starts = options.method == AnomalyMethod::kSeasonal
                               ? score_seasonal(source, request, sheet, result)
                               : score_outliers(source, request.columns, options, sheet);
  job.bad_rows().append_from(job.table(), source.partitions_with_bad_rows());
  job.expect_rows(result.rows = sheet.rows());
  // The count is lowered a little before it is rounded up, so that 7% of 100 rows are 7 and not 8.
  const ScoreThreshold cut =
      options.rate
          ? sheet.cut_after(
                static_cast<uint64_t>(std::ceil(*options.rate * static_cast<double>(result.rows) * (1 - 1e-12))))
          : ScoreThreshold{options.threshold.value_or(kUsualThresholds.at(static_cast<size_t>(options.method)))};
  result.threshold = cut.score;
  result.scored_rows = sheet.scored_rows();
  result.anomalies_by_column.resize(result.columns.size());
  sheet.for_each([&](const AnomalyScore& verdict, uint64_t row) {
    if (!cut.flags(verdict, row)) return;
    ++result.anomalies;
    ++result.anomalies_by_column[verdict.column];
  });
  if (options.method == AnomalyMethod::kDensity) result.anomalies_by_column.clear();
  if (!options.rate && !options.threshold && result.anomalies > 10 + result.rows / 10) {
    job.context().warn("many_anomalies",
                       formatted("{:.0f}% of the rows are beyond the usual threshold, which suits columns with a bell "
                                 "shape. Pass [--rate], or choose [--columns]."_msg,
                                 100 * static_cast<double>(result.anomalies) / static_cast<double>(result.rows)));
  }
  if (const uint64_t unscored = result.rows - result.scored_rows; unscored > 0) {
    job.context().warn(
        "unscored_rows",
        formatted("{} no score, for lack of a value{}", plural(unscored, "row") + (unscored == 1 ? " has" : " have"),
                  options.method == AnomalyMethod::kSeasonal ? ", a time, or five points in their series" : ""));
  }
  finish_plots(sheet, cut, result);
  write(job, options, VerdictColumns(options.method, result.columns, cut), sheet, starts, result);
  job.finish(source, result);
  save_report(job.context(), options.report, [&] { return to_page(to_html(result)); });
  return result;
}

void add_anomaly_options(OptionList& list, AnomalyOptions& options) {
  add_data_argument(list, options.data);
  add_table_output(list, options.output, options.raw_csv);
  list.choice("method", {kMethodNames.begin(), kMethodNames.end()}, options.method, "Default: mad");
  list.names("columns", options.columns, "Those to score. Default: all that hold numbers");
  list.number<double>("rate", "SHARE", options.rate, 0, 1, "Flag this share of the rows");
  list.number<double>("threshold", "SCORE", options.threshold, 0, 1e300,
                      "Or those above this score. Default: by method, 3, 1.5, 3.5, 1.5 or 5");
  add_report(list, options.report);

  list.group("For seasonal");
  list.text("time", "COL", options.time, "Default: the only column of times, else the order of the rows");
  list.names("by", options.by, "Columns whose values tell the series apart");
  list.texts("period", "TIME,...", options.periods,
             "Such as 1d,7d, or numbers of the time's units. Default: they are found")
      .of_type(Option::Type::kDuration);

  list.group("For density");
  list.number<uint32_t>("neighbours", "N", options.neighbours, 1, 10'000, "Default: 20");
  list.number<uint32_t>("sample-rows", "N", options.sample_rows, 2, 1U << 30,
                        "The rows that all are compared with. Default: 10000");
  list.flag("no-scaling", options.no_scaling,
            "Measure distances in the columns' own units, not in standard deviations");
  list.number<uint64_t>("seed", "N", options.seed, 0, kMaxSeed, "Seeds the choice of those rows. Default: 0");

  add_query(list, options.query);
  add_reading(list, options.read);
  add_resources(list, options.run);
}

}  // namespace

AnomalyResult find_anomalies(const AnomalyOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_anomalies(options, observer); });
}

Command anomalies_command() {
  return make_command(
      {.name = "anomalies",
       .summary = "Score how unusual each row is, and flag the most unusual",
       .example = "headrace anomalies load.csv --method seasonal --time at --by host --rate 0.005 -o flagged.csv"},
      add_anomaly_options, find_anomalies);
}

}  // namespace headrace
