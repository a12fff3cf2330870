#include "commands/options/shared_options.h"

#include "data/schema.h"
#include "io/text/transcoder.h"
#include "values/parse_time.h"

namespace headrace {
namespace {

using Text = OptionList::Text;
using Type = Option::Type;
using Arity = Option::Arity;

void add_column_types(OptionList& list, std::map<std::string, std::string>& types) {
  const auto add_item = [&](Text item) {
    const auto [column, type] = split_pair("types", item, '=', "zip=string,age=int");
    // Types have other names too, so this list is only for the error.
    if (!parse_type(type)) choice_index("types", type, {"bool", "int", "float", "time", "utc", "string", "text"});
    types[column] = type;
  };
  list.items("types", "COL=TYPE,...",
             "Column types: bool, int, float, time, utc, string (a category) or text (words). COL may have * and ?",
             add_item, [&] { return pairs_text(types, '='); })
      .of_type(Type::kNamedValue)
      .tagged(kChangesCache | kRecorded);
}

void add_encoding(OptionList& list, std::string& encoding) {
  Option& option =
      list.text("encoding", "NAME", encoding, "The text's encoding, such as windows-1252 or shift_jis. Default: UTF-8");
  option.set = [&](Text name) {
    if (!is_known_encoding(name))
      throw bad_value("encoding", name, "Give a name that `iconv -l` lists, such as windows-1252 or utf-16le.");
    encoding = name;
  };
}

/// Unlike in other lists, an empty item counts: it leaves a blank cell as the only missing value.
void add_nulls(OptionList& list, std::optional<std::vector<std::string>>& nulls) {
  const auto set = [&](Text given) {
    if (!nulls) nulls.emplace();
    for (Text word : split(given, ',')) nulls->emplace_back(trim(word));
  };
  list.add({"null", "A,B", "What means a missing value, beside a blank. Replaces NA, N/A, null, NaN, ? and the like",
            Type::kText, Arity::kRepeated, set, [&] { return value_text(nulls); }});
}

/// A format may have commas, so it is not cut at them.
void add_date_formats(OptionList& list, std::vector<std::string>& formats) {
  const auto set = [&](Text format) {
    if (!names_a_year(format))
      throw bad_value("date-format", format, "It needs a year, %Y or %y, as in '%d-%m-%y %H:%M:%S'.");
    formats.push_back(format);
  };
  list.add({"date-format", "FORMAT", "How dates of an unusual form are written, as for strptime, such as '%d-%m-%y'",
            Type::kText, Arity::kRepeated, set, [&] { return value_text(formats); }});
}

void add_scheduler(OptionList& list, std::string& scheduler) {
  Option& option = list.text(
      "scheduler", "ADDRESS", scheduler,
      "Run train, evaluate, compare or predict on this Dask cluster. The options above are then each worker's");
  option.tagged(kChangesModelIndirectly).set = [&](Text address) {
    if (address.empty()) throw bad_value("scheduler", address, "Give an address such as tcp://host:8786.");
    scheduler = address;
  };
}

void add_device(OptionList& list, DeviceChoice& device) {
  Option& option = list.choice("device", {"auto", "cpu", "cuda"}, device,
                               "Where train learns: cpu by default. auto takes a GPU for large jobs");
  option.set = [set = option.set](Text name) { set(lower(name) == "gpu" ? "cuda" : name); };
}

Option& add_task(OptionList& list, TrainOptions& options) {
  // The last name leaves the number of labels to decide between the first two.
  static const std::vector<std::string> kTasks{"binary", "multiclass", "regression", "ranking", "classification"};
  static constexpr std::array kNamed{Task::kBinary, Task::kMulticlass, Task::kRegression, Task::kRanking};
  const auto set = [&](size_t index) {
    options.classifies = index == kNamed.size();
    options.task = options.classifies ? std::nullopt : std::optional(kNamed.at(index));
  };
  const auto get = [&]() -> std::string {
    if (options.task)
      return has_target(*options.task) ? kTasks[std::ranges::find(kNamed, *options.task) - kNamed.begin()] : "";
    return options.classifies ? kTasks.back() : "";
  };
  return list.choice("task", kTasks, "Default: inferred from the target", set, get);
}

}  // namespace

void add_data_argument(OptionList& list, std::vector<std::string>& data) {
  list.data("DATA", "", data, "Files, folders, globs or URLs, or - for standard input").tagged(kChangesModelIndirectly);
}

void add_model_argument(OptionList& list, std::string& model) {
  list.text("MODEL", "", model, "A file that train wrote").of_type(Type::kModel);
}

void add_reading(OptionList& list, ReadOptions& read) {
  list.group("Reading files (detected unless given)", kChangesCache);
  add_column_types(list, read.types);
  list.choice("format", {"parquet", "orc", "csv", "tsv", "json", "jsonl", "arrow", "libsvm", "vw"}, read.format,
              "The files' format");
  list.character("separator", read.separator, "", false, "What stands between cells, such as ';' or tab");
  list.character("quote", read.quote, "", true, "What encloses a cell, or none");
  list.either("header", {"yes", "no"}, "yes", read.header, "Whether the first row holds the names")
      .of_type(Type::kYesOrNo);
  list.number<uint32_t>("skip-rows", "N", read.skip_rows, 0, 100'000, "Lines to pass over, above the header");
  add_encoding(list, read.encoding);
  list.text("sheet", "NAME", read.sheet, "Which sheet of an .xlsx workbook to read, if several have cells");
  add_spelling(list, read);
  list.either("blank-rows", {"skip", "keep"}, "skip", read.skip_blank_rows,
              "Rows of separators alone. Only predict keeps them by default");
  list.either("totals-row", {"skip", "keep"}, "keep", read.keeps_totals_row,
              "A first or last row that sums up the others, and notes below a table. Default: skip");
  list.either("bad-rows", {"stop", "skip"}, "skip", read.skip_bad_rows,
              "At a malformed row: stop, or skip it and list it in a side file");
  list.path("bad-rows-file", "FILE", read.bad_rows_file, "That side file. Default: OUTPUT.bad-rows.csv")
      .tagged(kUntagged);
}

void add_query(OptionList& list, QueryOptions& query) {
  list.group("Choosing rows", kChangesModelIndirectly);
  list.text("sql", "QUERY|@FILE", query.sql, "Use a query's result. DATA, if given, is its table `data`")
      .of_type(Type::kQuery);
  add_tables(list, query.tables);
  list.text("where", "CONDITION", query.where, "Use only these rows, such as \"day >= '2026-01-01'\"")
      .tagged(kChangesModelIndirectly | kRecorded);
}

void add_split(OptionList& list, TrainOptions& options) {
  list.group("Test rows", kChangesModelIndirectly | kRecorded);
  list.data("test", "DATA", options.test, "Take them from these files, and hold nothing out")
      .tagged(kChangesModelIndirectly);
  list.number<double>("split", "SHARE", options.split, 0, 0.99, "The share of rows to hold out. Default: 0.2");
  list.text("test-where", "CONDITION", options.test_where, "Hold out these rows, such as 'month >= 10'");
  list.text("split-time", "COL", options.split_time,
            "Hold out the latest rows. Default: by the rows' event time, if they have one");
  list.flag("split-random", options.split_random, "Split at random, even if the rows have an event time");
  list.text("split-key", "COL", options.split_key, "Keep rows that share this column on one side");
  list.flag("stratify", options.stratify, "Hold out the same share of each class");
}

void add_limits(OptionList& list, RunOptions& run) {
  list.group("Resources");
  list.size("memory", run.memory, "The most memory to use. Default: half of what the machine or its cgroup allows");
  list.number<unsigned>("threads", "N", run.threads, 1, 1024, "Default: one for each core");
}

void add_resources(OptionList& list, RunOptions& run) {
  add_limits(list, run);
  list.path("cache-dir", "DIR", run.cache_dir, "Default: $HEADRACE_CACHE_DIR, else $XDG_CACHE_HOME/headrace");
  list.size("cache-size", run.cache_size, "The most disk for the cache. Default: half of the space open to it");
  list.flag("no-cache", run.no_cache, "Neither read nor write the cache");
  add_scheduler(list, run.scheduler);
  add_device(list, run.device);
  list.size("gpu-memory", run.gpu_memory,
            "The most GPU memory, for the model and cached blocks. Default: 80% of what is free", kMiB, kGiB * kMiB);
  list.path("trace", "FILE", run.trace, "Write what each thread did, and when, as JSON that Perfetto opens");
  list.number<unsigned>("project-cores", "N", run.project_cores, 2, 1024,
                        "Run on one thread, and project the time that the job would take on N cores");
}

void add_spelling(OptionList& list, ReadOptions& read) {
  list.character("decimal", read.decimal, ".,", false, "The decimal mark: '.' or ','");
  list.character("thousands", read.thousands, ".,' ", true, "The mark between groups of digits, or none");
  add_nulls(list, read.nulls);
  list.choice("date-order", {"dmy", "mdy"}, read.date_order, "Whether 01/02/2026 starts with the day or the month");
  add_date_formats(list, read.date_formats);
}

void add_tables(OptionList& list, std::map<std::string, std::vector<std::string>>& tables) {
  const auto set = [&](Text given) {
    const size_t at = given.find('=');
    if (at == 0 || at == std::string::npos || at + 1 == given.size())
      throw bad_value("table", given, "Write it as in [--table flights=flights/]."_msg);
    tables[std::string(trim(given.substr(0, at)))].push_back(given.substr(at + 1));
  };
  list.add({"table", "NAME=DATA", "A table for the query. Repeat a name to give it more files", Type::kNamedData,
            Arity::kRepeated, set, [&] { return pairs_text(tables, '='); }});
}

void add_target(OptionList& list, TrainOptions& options) {
  list.text("target", "COL", options.target, "The column to predict").tagged(kChangesModelIndirectly);
  add_task(list, options).tagged(kChangesModelIndirectly);
  list.text("positive", "VALUE", options.positive,
            "The label whose probability is given. Default: one such as 1 or yes, else a much rarer one, else the last")
      .of_type(Type::kLabel)
      .tagged(kChangesModelIndirectly);
  list.names("classes", options.classes, "Labels that are classes as they stand, even if no training row has them yet")
      .of_type(Type::kLabel)
      .tagged(kChangesModelIndirectly | kRecorded);
  list.names("drop", options.drop, "Columns not to learn from").tagged(kChangesModelIndirectly | kRecorded);
  list.text("weight", "COL", options.weight, "A column of row weights").tagged(kChangesModelIndirectly | kRecorded);
  list.text("group", "COL", options.group, "Rank the rows that share this column together. Default for a ranking: qid")
      .tagged(kChangesModelIndirectly | kRecorded);
  list.flag("allow-leak", options.allow_leak, "Go on even if a column or the query is sure to give the target away")
      .tagged(kRecorded);
}

void add_sides(OptionList& list, RowChoice& rows, std::string& test_where) {
  list.choice("rows", {"all", "train", "test"}, rows, "One side of the model's split of these rows. Default: all");
  list.text("test-where", "CONDITION", test_where, "For --rows: the condition that the model was trained with");
}

void add_extra_outputs(OptionList& list, std::optional<double>& interval, bool& explain) {
  list.number<double>("interval", "SHARE", interval, 0.01, 0.9999,
                      "For a regression, add lower and upper bounds that hold this share of the labels, such as 0.9");
  list.flag("explain", explain, "Add contribution_base, and contribution_COL for each column");
}

void add_allow_unknown(OptionList& list, bool& allow_unknown) {
  list.flag("allow-unknown", allow_unknown, "Go on even if a needed column is absent, or has cells of another kind");
}

void add_seed(OptionList& list, uint64_t& seed) {
  list.number<uint64_t>("seed", "N", seed, 0, kMaxSeed, "Seeds the order of the rows. Default: 0")
      .tagged(kChangesModel | kAlwaysRecorded);
}

void add_unused_seed(OptionList& list) {
  list.ignored("seed", "N", "Accepted by every command. This one draws no random numbers").of_type(Type::kInteger);
}

void add_raw_csv(OptionList& list, bool& raw_csv) {
  list.flag("raw-csv", raw_csv, "Do not escape text that a spreadsheet would run as a formula");
}

void add_table_output(OptionList& list, std::string& output, bool& raw_csv) {
  list.path("output", "FILE", output, "A .parquet, .csv or .tsv file. Default: CSV on standard output");
  add_raw_csv(list, raw_csv);
}

void add_report(OptionList& list, std::string& report) {
  list.path("report", "FILE.html", report, "Also write a page of plots, which works offline");
}

}  // namespace headrace
