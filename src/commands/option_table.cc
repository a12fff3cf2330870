#include "commands/option_table.h"

#include "commands/option_list.h"
#include "data/schema.h"
#include "io/text/transcoder.h"
#include "values/parse_time.h"

namespace headrace {
namespace {

using Text = OptionList::Text;
using enum Option::Arity;

std::pair<std::string, std::string> split_pair(Text option, Text item, char mark, Text example) {
  const size_t at = item.rfind(mark);
  if (at == std::string::npos || at == 0 || at + 1 == item.size())
    throw bad_value(option, item, formatted("Write it as in --{} {}.", option, example));
  return {std::string(trim(item.substr(0, at))), std::string(trim(item.substr(at + 1)))};
}

void add_spelling(OptionList& list, ReadOptions& read) {
  list.character("decimal", read.decimal, ".,", false, "The decimal mark: '.' or ','");
  list.character("thousands", read.thousands, ".,' ", true, "The mark between groups of digits, or none");
  list.add("null", "A,B", "What means a missing value, beside a blank. Replaces NA, N/A, null, NaN, ? and the like",
           kRepeated, [&](Text given) {
             if (!read.nulls) read.nulls.emplace();
             for (Text word : split(given, ',')) read.nulls->emplace_back(trim(word));
           });
  list.choice("date-order", "dmy|mdy", "Whether 01/02/2026 starts with the day or the month",
              [&](size_t, Text name) { read.date_order = name; });
  list.add("date-format", "FORMAT", "How dates of an unusual form are written, as for strptime, such as '%d-%m-%y'",
           kRepeated, [&](Text format) {
             if (!names_a_year(format))
               throw bad_value("date-format", format, "It needs a year, %Y or %y, as in '%d-%m-%y %H:%M:%S'.");
             read.date_formats.push_back(format);
           });
}

void add_reading(OptionList& list, ReadOptions& read) {
  list.group("Reading files (detected unless given)");
  list.items("types", "COL=TYPE,...",
             "Column types: bool, int, float, time, utc, string (a category) or text (words). COL may have * and ?",
             [&](Text item) {
               const auto [name, type] = split_pair("types", item, '=', "zip=string,age=int");
               if (!parse_type(type)) choose("types", type, {"bool", "int", "float", "time", "utc", "string", "text"});
               read.types[name] = type;
             });
  list.choice("format", "parquet|orc|csv|tsv|json|jsonl|arrow|libsvm|vw", "The files' format",
              [&](size_t, Text name) { read.format = name; });
  list.character("separator", read.separator, "", false, "What stands between cells, such as ';' or tab");
  list.character("quote", read.quote, "", true, "What encloses a cell, or none");
  list.choice("header", "yes|no", "Whether the first row holds the names",
              [&](size_t index, Text) { read.header = index == 0; });
  list.number<uint32_t>("skip-rows", "N", read.skip_rows, 0, 100'000, "Lines to pass over, above the header");
  list.add("encoding", "NAME", "The text's encoding, such as windows-1252 or shift_jis. Default: UTF-8", kOne,
           [&](Text name) {
             if (!is_known_encoding(name))
               throw bad_value("encoding", name,
                               "Give a name that `iconv -l` lists, such as windows-1252 or utf-16le.");
             read.encoding = name;
           });
  list.text("sheet", "NAME", read.sheet, "Which sheet of an .xlsx workbook to read, if several have cells");
  add_spelling(list, read);
  list.choice("blank-rows", "skip|keep", "Rows of separators alone. Only predict keeps them by default",
              [&](size_t index, Text) { read.skip_blank_rows = index == 0; });
  list.choice("totals-row", "skip|keep",
              "A first or last row that sums up the others, and notes below a table. Default: skip",
              [&](size_t index, Text) { read.keeps_totals_row = index == 1; });
  list.choice("bad-rows", "stop|skip", "At a malformed row: stop, or skip it and list it in a side file",
              [&](size_t index, Text) { read.skip_bad_rows = index == 1; });
  list.path("bad-rows-file", "FILE", read.bad_rows_file, "That side file. Default: OUTPUT.bad-rows.csv");
}

void add_device(OptionList& list, RunOptions& run) {
  list.add("device", "auto|cpu|cuda", "Where train learns: cpu by default. auto takes a GPU for large jobs", kOne,
           [&](Text name) {
             run.device = static_cast<DeviceChoice>(
                 choose("device", lower(name) == "gpu" ? "cuda" : name, {"auto", "cpu", "cuda"}));
           });
  list.size("gpu-memory", run.gpu_memory,
            "The most GPU memory, for the model and cached blocks. Default: 80% of what is free", kMiB, kGiB * kMiB);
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
  list.add("scheduler", "ADDRESS",
           "Run train, evaluate or predict on this Dask cluster. The options above are then each worker's", kOne,
           [&](Text address) {
             if (address.empty()) throw bad_value("scheduler", address, "Give an address such as tcp://host:8786.");
             run.scheduler = address;
           });
  add_device(list, run);
  list.path("trace", "FILE", run.trace, "Write what each thread did, and when, as JSON that Perfetto opens");
}

void add_tables(OptionList& list, std::map<std::string, std::vector<std::string>>& tables) {
  list.add("table", "NAME=DATA", "A table for the query. Repeat a name to give it more files", kRepeated,
           [&](Text given) {
             const size_t at = given.find('=');
             if (at == 0 || at == std::string::npos || at + 1 == given.size())
               throw bad_value("table", given, "Write it as in --table flights=flights/.");
             tables[std::string(trim(given.substr(0, at)))].push_back(given.substr(at + 1));
           });
  list.holds(Option::Content::kNamedPath);
}

void add_query(OptionList& list, QueryOptions& query) {
  list.group("Choosing rows");
  list.text("sql", "QUERY|@FILE", query.sql, "Use a query's result. DATA, if given, is its table `data`");
  list.holds(Option::Content::kQuery);
  add_tables(list, query.tables);
  list.text("where", "CONDITION", query.where, "Use only these rows, such as \"day >= '2026-01-01'\"");
}

void add_target(OptionList& list, TrainOptions& options) {
  list.text("target", "COL", options.target, "The column to predict");
  list.choice("task", "binary|multiclass|regression|classification", "Default: inferred from the target",
              [&](size_t index, Text name) {
                options.classifies = name == "classification";
                options.task = options.classifies ? std::nullopt : std::optional(static_cast<Task>(index));
              });
  list.text(
      "positive", "VALUE", options.positive,
      "The label whose probability is given. Default: one such as 1 or yes, else a much rarer one, else the last");
  list.names("classes", options.classes, "Labels that are classes as they stand, even if no training row has them yet");
  list.names("drop", options.drop, "Columns not to learn from");
  list.text("weight", "COL", options.weight, "A column of row weights");
  list.flag("allow-leak", options.allow_leak, "Go on even if a column or the query is sure to give the target away");
}

void add_split(OptionList& list, TrainOptions& options) {
  list.group("Test rows");
  list.add("test", "DATA", "Take them from these files, and hold nothing out", kMany,
           [&](Text location) { options.test.push_back(location); });
  list.holds(Option::Content::kPath);
  list.number<double>("split", "SHARE", options.split, 0, 0.99, "The share of rows to hold out. Default: 0.2");
  list.text("test-where", "CONDITION", options.test_where, "Hold out these rows, such as 'month >= 10'");
  list.text("split-time", "COL", options.split_time,
            "Hold out the latest rows. Default: by the rows' event time, if they have one");
  list.flag("split-random", options.split_random, "Split at random, even if the rows have an event time");
  list.text("split-key", "COL", options.split_key, "Keep rows that share this column on one side");
  list.flag("stratify", options.stratify, "Hold out the same share of each class");
}

void add_allow_unknown(OptionList& list, bool& allow_unknown) {
  list.flag("allow-unknown", allow_unknown, "Go on even if a needed column is absent, or has cells of another kind");
}

void add_sides(OptionList& list, RowChoice& rows, std::string& test_where) {
  list.choice("rows", "all|train|test", "One side of the model's split of these rows. Default: all",
              [&](size_t index, Text) { rows = static_cast<RowChoice>(index); });
  list.text("test-where", "CONDITION", test_where, "For --rows: the condition that the model was trained with");
}

void add_seed(OptionList& list, uint64_t& seed) {
  list.number<uint64_t>("seed", "N", seed, 0, uint64_t{1} << 53, "Seeds the order of the rows. Default: 0");
}

void add_raw_csv(OptionList& list, bool& target) {
  list.flag("raw-csv", target, "Do not escape text that a spreadsheet would run as a formula");
}

void add_table_output(OptionList& list, std::string& output, bool& raw_csv) {
  list.path("output", "FILE", output, "A .parquet, .csv or .tsv file. Default: CSV on standard output");
  add_raw_csv(list, raw_csv);
}

void add_report(OptionList& list, std::string& report) {
  list.path("report", "FILE.html", report, "Also write a page of plots, which works offline");
}

void add_unused_seed(OptionList& list) {
  list.add("seed", "N", "Accepted by every command. This one draws no random numbers", kOne, [](Text) {});
}

/// Ends the options of a command that trains nothing.
std::vector<Option> finish_without_seed(OptionList& list, RunOptions& run) {
  add_resources(list, run);
  add_unused_seed(list);
  return list.take();
}

}  // namespace

std::vector<Option> options_of(TrainOptions& options) {
  OptionList list;
  list.add("output", "MODEL", "Where to write the model. Default: model.hrm", kOne, [&](Text location) {
    if (location.empty()) throw bad_value("output", location, "Name a file, such as model.hrm.");
    options.output = location;
  });
  list.holds(Option::Content::kPath);
  add_report(list, options.report);
  add_target(list, options);
  list.items("cross", "A:B", "Add hashed pairs of two columns' features. * and ? are wildcards",
             [&](Text item) { options.crosses.push_back(split_pair("cross", item, ':', "user:item")); });
  add_query(list, options.query);
  add_split(list, options);
  list.flag("refit", options.refit, "Score on the test rows, and then save a model that is trained on all rows");
  list.group("Learning");
  list.choice("model", "linear|trees|mlp|kmeans|pca", "Default: linear. The last two take no target",
              [&](size_t, Text name) { options.model = name; });
  list.number<uint32_t>("epochs", "N", options.epochs, 1, 100'000,
                        "Make just N passes. Default: until it stops improving");
  list.add(
      "param", "NAME=VALUE",
      "linear: l1, l2, rate, bits. trees: rounds, depth, bins, rate, l1, l2, min_child_weight, subsample, colsample. "
      "mlp: hidden, embedding, precision, batch, rate, l2, bits. kmeans: k. pca: components, method. Several values, "
      "as in l2=1e-6,1e-4, are compared on validation rows",
      kRepeated, [&](Text given) {
        std::string* values = nullptr;
        for (Text item : split(given, ',')) {
          if (trim(item).empty()) continue;
          if (values != nullptr && item.find('=') == std::string::npos) {
            *values += "," + item;
          } else {
            const auto [name, value] = split_pair("param", item, '=', "l2=1e-6");
            values = &(options.params[name] = value);
          }
        }
      });
  add_seed(list, options.seed);
  list.choice("balance", "none|weights|resample",
              "Even out the classes while learning. Probabilities are corrected back",
              [&](size_t index, Text) { options.balance = static_cast<Balance>(index); });
  list.text("threshold", "GOAL", options.threshold,
            "When to answer positive: 0.1, or precision=0.9, recall=0.8, top=1% or f1 on validation rows");
  list.number<double>("sample", "SHARE", options.sample, 1e-9, 1, "Learn from this share of the training rows");
  list.path("init", "MODEL", options.init, "Go on from this model, with its transforms, on these rows alone");
  list.flag("resume", options.resume, "Go on from MODEL.checkpoint");
  list.duration("checkpoint-every", options.checkpoint_seconds, "Default: 30s");
  add_reading(list, options.read);
  add_resources(list, options.run);
  return list.take();
}

std::vector<Option> options_of(PlanOptions& options) {
  OptionList list;
  list.duration("deadline", options.deadline, "How long the job may take, such as 2h", 0.001);
  list.path("machines", "FILE", options.machines,
            "A table of machines to rank: name, memory, and any of cores, gpu_memory, interconnect and price");
  std::vector<Option> all = list.take();
  std::ranges::move(options_of(static_cast<TrainOptions&>(options)), std::back_inserter(all));
  return all;
}

std::vector<Option> options_of(DoctorOptions& options) {
  OptionList list;
  list.path("profile", "FILE", options.profile, "Instead, give the verdict on what a job printed with --json");
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(PredictOptions& options) {
  OptionList list;
  add_table_output(list, options.output, options.raw_csv);
  list.names("keep", options.keep, "Input columns to copy to the output");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL column for every class");
  add_allow_unknown(list, options.allow_unknown);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(EvaluateOptions& options) {
  OptionList list;
  list.text("by", "COL", options.by, "Also score the rows of each value of this column");
  add_allow_unknown(list, options.allow_unknown);
  add_report(list, options.report);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(DescribeOptions& options) {
  OptionList list;
  list.text("target", "COL", options.target, "Also show how each column relates to this one");
  list.names("columns", options.columns, "Default: all");
  add_report(list, options.report);
  add_query(list, options.query);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(AnomalyOptions& options) {
  OptionList list;
  add_table_output(list, options.output, options.raw_csv);
  list.choice("method", "zscore|iqr|mad|density|seasonal", "Default: mad",
              [&](size_t index, Text) { options.method = static_cast<AnomalyMethod>(index); });
  list.names("columns", options.columns, "Those to score. Default: all that hold numbers");
  list.number<double>("rate", "SHARE", options.rate, 0, 1, "Flag this share of the rows");
  list.number<double>("threshold", "SCORE", options.threshold, 0, 1e300,
                      "Or those above this score. Default: by method, 3, 1.5, 3.5, 1.5 or 5");
  add_report(list, options.report);
  list.group("For seasonal");
  list.text("time", "COL", options.time, "Default: the only column of times, else the order of the rows");
  list.names("by", options.by, "Columns whose values tell the series apart");
  list.items("period", "TIME,...", "Such as 1d,7d, or numbers of the time's units. Default: they are found",
             [&](Text item) { options.periods.push_back(item); });
  list.group("For density");
  list.number<uint32_t>("neighbours", "N", options.neighbours, 1, 10'000, "Default: 20");
  list.number<uint32_t>("sample-rows", "N", options.sample_rows, 2, 1U << 30,
                        "The rows that all are compared with. Default: 10000");
  list.flag("no-scaling", options.no_scaling,
            "Measure distances in the columns' own units, not in standard deviations");
  list.number<uint64_t>("seed", "N", options.seed, 0, uint64_t{1} << 53, "Seeds the choice of those rows. Default: 0");
  add_query(list, options.query);
  add_reading(list, options.read);
  add_resources(list, options.run);
  return list.take();
}

std::vector<Option> options_of(GraphOptions& options) {
  OptionList list;
  add_table_output(list, options.output, options.raw_csv);
  list.text("source", "COL", options.source, "The node that each edge leaves");
  list.text("dest", "COL", options.dest, "The node that it reaches");
  list.text("weight", "COL", options.weight, "Each edge's strength or, for paths, its length");
  list.flag("undirected", options.is_undirected, "Each row is an edge both ways");
  list.items("compute", "A,B",
             "Of degree, pagerank, components, triangles, cores, communities, bfs and paths. Default: the first three",
             [&](Text item) {
               static const std::map<std::string, std::string> kOtherNames{
                   {"degrees", "degree"},        {"component", "components"}, {"core", "cores"},
                   {"community", "communities"}, {"sssp", "paths"},           {"distance", "paths"}};
               const std::string name = kOtherNames.contains(lower(item)) ? kOtherNames.at(lower(item)) : item;
               options.measures.push_back(static_cast<GraphMeasure>(
                   choose("compute", name, {kGraphMeasureNames.begin(), kGraphMeasureNames.end()})));
             });
  list.text("start", "NODE", options.start, "Where bfs and paths start");
  list.number<double>("damping", "SHARE", options.damping, 0, 0.99, "PageRank's. Default: 0.85");
  list.number<uint32_t>("iterations", "N", options.iterations, 1, 100'000,
                        "Just this many, for pagerank and communities. Default: until they settle");
  add_query(list, options.query);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(InspectOptions& options) {
  OptionList list;
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(ExportOptions& options) {
  OptionList list;
  list.choice("format", "onnx|xgboost", "XGBoost's is for trees: JSON, or UBJSON for a .ubj file",
              [&](size_t, Text name) { options.format = name; });
  list.path("output", "FILE", options.output, "Where to write it");
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(PrepareOptions& options) {
  OptionList list;
  list.path("output", "DIR", options.output, "The folder for train.parquet and test.parquet");
  add_target(list, options);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(BatchOptions& options) {
  OptionList list;
  add_target(list, options);
  list.number<uint32_t>("batch-size", "N", options.batch_size, 1, 1U << 24, "Default: 4096");
  list.choice("rows", "train|test", "Which side of the split. Default: train",
              [&](size_t index, Text) { options.test_rows = index == 1; });
  list.number<uint32_t>("bits", "N", options.bits, 8, 30, "Hashed features share 2^N codes. Default: 20");
  add_seed(list, options.seed);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
  return list.take();
}

std::vector<Option> options_of(SqlOptions& options) {
  OptionList list;
  add_tables(list, options.tables);
  list.path("output", "FILE|DIR", options.output,
            "A .parquet, .csv or .tsv file, a folder, or - for CSV. Default: print a table");
  list.names("partition-by", options.partition_by, "Make a key=value folder for each value of these columns");
  list.size("partition-size", options.partition_size, "About how large a folder's files may be. Default: 128MiB");
  list.number<uint32_t>("max-rows", "N", options.max_rows, 0, 10'000, "The most rows to print. Default: 100");
  add_raw_csv(list, options.raw_csv);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(ServeOptions& options) {
  OptionList list;
  list.text("host", "ADDRESS", options.host, "Where to listen. Default: 127.0.0.1, which only this machine reaches");
  list.number<uint16_t>("http-port", "N", options.http_port, 0, UINT16_MAX, "Default: 8000. 0 is any free one");
  list.number<uint16_t>("grpc-port", "N", options.grpc_port, 0, UINT16_MAX, "Default: 8001");
  list.flag("no-grpc", options.no_grpc, "Serve HTTP alone");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL output for every class");
  list.flag("log-requests", options.log_requests, "Log each request's route, status and time, but never its rows");
  list.flag("allow-unknown", options.allow_unknown,
            "Answer even if an input has cells of another kind than in training");
  list.group("Batching");
  list.number<uint32_t>("max-batch", "ROWS", options.max_batch, 1, 1U << 24, "The most to join. Default: 1024");
  list.duration("batch-delay", options.batch_delay, "How long a request may wait for others, such as 2ms. Default: 0",
                0, 60);
  list.group("Access");
  list.path("token-file", "FILE", options.token_file,
            "Require this bearer token. Default: $HEADRACE_TOKEN, if it is set");
  list.path("tls-cert", "FILE", options.tls_cert, "A certificate chain in PEM, for both protocols");
  list.path("tls-key", "FILE", options.tls_key, "Its private key");
  list.items("allow-host", "NAME", "Also answer requests whose Host or Origin is NAME. Default: only loopback names",
             [&](Text name) { options.allowed_hosts.push_back(name); });
  list.flag("allow-load", options.allow_load, "Let clients load and unload the models that are in the folder");
  list.group("Limits");
  list.size("max-body", options.max_body, "Of a request. Default: 16MiB", kKiB, kGiB);
  list.number<uint32_t>("max-rows", "N", options.max_rows, 1, 1U << 30, "In a request. Default: 100000");
  list.number<uint32_t>("max-connections", "N", options.max_connections, 1, 1U << 20, "Default: 4096");
  list.number<uint32_t>("max-queue", "N", options.max_queue, 1, 1U << 24,
                        "Requests that wait for a model. Default: 1024");
  list.duration("timeout", options.timeout, "For a request to arrive, to queue, or to be read. Default: 10s", 0.01,
                86400);
  list.group("Values that arrive as text (as in training unless given)");
  add_spelling(list, options.read);
  add_limits(list, options.run);
  list.size("cache-size", options.run.cache_size, "The memory for the response cache. Default: 16MiB");
  list.flag("no-cache", options.run.no_cache, "Cache no responses");
  list.path("cache-dir", "DIR", options.run.cache_dir, "Accepted by every command. This one keeps nothing on disk");
  list.choice("device", "auto|cpu|cuda", "The server computes on the CPU", [](size_t, Text name) {
    if (name == "cuda")
      throw Error(ErrorKind::kUsage, "no_device", "the server does not use CUDA",
                  "Leave out --device. Any model serves on the CPU.");
  });
  add_unused_seed(list);
  return list.take();
}

std::vector<Option> options_of(BenchOptions& options) {
  OptionList list;
  list.text("model", "NAME", options.model, "Default: the server's only one");
  list.add("data", "DATA", "The rows to send", kMany, [&](Text location) { options.data.push_back(location); });
  list.holds(Option::Content::kPath);
  list.items(
      "concurrency", "N,...", "Connections that each send as fast as they are answered. Default: 1,8,64",
      [&](Text item) {
        options.concurrency.push_back(static_cast<uint32_t>(parse_bounded("--concurrency", item, 1, 100'000, true)));
      });
  list.items("rate", "N,...", "Send this many requests a second instead, and count the time that they queue",
             [&](Text item) { options.rates.push_back(parse_bounded("--rate", item, 0.1, 1e7, false)); });
  list.number<uint32_t>("batch", "ROWS", options.batch, 1, 1U << 24, "In a request. Default: 1");
  list.number<uint32_t>("rows", "N", options.rows, 1, 1U << 30, "The most to take from the data. Default: 100000");
  list.flag("binary", options.binary, "Send and ask for binary tensors, not JSON");
  list.duration("duration", options.duration, "Of each level. Default: 5s", 0.01, 86400);
  list.duration("warm-up", options.warm_up, "Before each level, and not counted. Default: 1s", 0, 86400);
  list.path("token-file", "FILE", options.token_file, "The server's bearer token. Default: $HEADRACE_TOKEN");
  list.path("tls-ca", "FILE", options.tls_ca, "The certificate to trust. Default: the system's");
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(CacheOptions& options) {
  OptionList list;
  if (options.action == CacheOptions::Action::kPrune) {
    list.duration("older-than", options.older_than, "Remove entries that were last used longer ago, such as 30d");
    list.size("max-size", options.max_size, "Remove the entries that save least time until this much is left");
  }
  if (options.action == CacheOptions::Action::kWhy) {
    for (const char* name : {"target", "drop", "weight", "split", "model"}) {
      list.add(name, "...", "As for train. It never causes a rebuild", kRepeated, [](Text) {});
    }
    add_reading(list, options.read);
  }
  return finish_without_seed(list, options.run);
}

}  // namespace headrace
