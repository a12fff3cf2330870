#include "commands/commands.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/job_file.h"
#include "headrace/engine.h"
#include "report/report.h"

namespace headrace {
namespace {

Option data_argument(std::vector<std::string>& data) {
  return {"DATA",
          "",
          "Files, folders, globs or URLs, or - for standard input",
          Option::Arity::kMany,
          [&](const std::string& location) { data.push_back(location); },
          "",
          Option::Content::kPath};
}

Option model_argument(std::string& model) {
  return {"MODEL",
          "",
          "A file that train wrote",
          Option::Arity::kOne,
          [&](const std::string& location) { model = location; },
          "",
          Option::Content::kPath};
}

Option models_argument(std::vector<std::string>& models) {
  Option option = data_argument(models);
  option.name = "MODELS";
  option.help = "Model files, or folders of NAME.hrm and NAME/VERSION/model.hrm. Changes to them are picked up";
  return option;
}

Option query_argument(std::string& query) {
  return {"QUERY",
          "",
          "One SELECT in DuckDB's dialect, or @FILE. DATA, if given, is its table `data`",
          Option::Arity::kOne,
          [&](const std::string& text) { query = text; },
          "",
          Option::Content::kQuery};
}

/// A table that was asked for is printed even under --quiet.
std::string quiet_text(const SqlResult& result) { return result.output.empty() ? rows_text(result) : ""; }
std::string quiet_text(const DescribeResult& result) { return tables_text(result); }
std::string quiet_text(const BenchResult& result) { return to_text(result); }
std::string quiet_text(const PlanResult& result) { return to_text(result); }
std::string quiet_text(const DoctorResult& result) { return to_text(result); }
std::string quiet_text(const auto& /*result*/) { return ""; }

}  // namespace

Commands::Commands() {
  add({"train",
       "Train a model, and score it on held-out rows",
       "headrace train 'clicks/*.parquet' --target label --memory 512MiB -o model.hrm",
       {data_argument(train_.data)}},
      train_, train);
  add({"predict",
       "Write a prediction for each row",
       "headrace predict model.hrm new.csv --keep id -o scores.csv",
       {model_argument(predict_.model), data_argument(predict_.data)}},
      predict_, predict);
  add({"evaluate",
       "Score a model on labelled rows",
       "headrace evaluate model.hrm march.parquet",
       {model_argument(evaluate_.model), data_argument(evaluate_.data)}},
      evaluate_, evaluate);
  add({"inspect",
       "Show what a model is, what it was trained on, and which columns matter",
       "headrace inspect model.hrm",
       {model_argument(inspect_.model)}},
      inspect_, inspect);
  add({"export",
       "Write a model as ONNX, or trees in XGBoost's format",
       "headrace export model.hrm --format onnx -o model.onnx",
       {model_argument(export_.model)}},
      export_, export_model);
  add({"sql",
       "Run a query within the memory budget, and print or write its rows",
       "headrace sql 'SELECT carrier, avg(arr_delay) FROM flights GROUP BY 1' --table flights=flights/",
       {query_argument(sql_.sql), data_argument(sql_.data)}},
      sql_, run_sql);
  add({"prepare",
       "Write split and transformed rows as Parquet, for other trainers",
       "headrace prepare sales/ --target churned -o prepared/",
       {data_argument(prepare_.data)}},
      prepare_, prepare);
  add({"describe",
       "Sum up each column, and flag what would trouble a model",
       "headrace describe sales/ --target churned",
       {data_argument(describe_.data)}},
      describe_, describe);
  add({"anomalies",
       "Score how unusual each row is, and flag the most unusual",
       "headrace anomalies load.csv --method seasonal --time at --by host --rate 0.005 -o flagged.csv",
       {data_argument(anomalies_.data)}},
      anomalies_, find_anomalies);
  add({"graph",
       "Measure each node of an edge list",
       "headrace graph follows/ --source user --dest friend --compute degree,pagerank -o nodes.parquet",
       {data_argument(graph_.data)}},
      graph_, measure_graph);
  add({"plan",
       "Estimate what training would take, from a sample, and where it would fit",
       "headrace plan 'clicks/*.parquet' --target label --memory 2GiB --deadline 1h",
       {data_argument(plan_.data)}},
      plan_, plan);
  add({"doctor", "Check this machine, its libraries and its GPUs, and say how to fix what is wrong", "headrace doctor"},
      doctor_, doctor);
  commands_.push_back({.name = "serve",
                       .summary = "Answer requests for predictions over HTTP and gRPC, in Triton's protocol",
                       .example = "headrace serve models/ --http-port 8000",
                       .arguments = {models_argument(serve_.models)},
                       .options = options_of(serve_),
                       .resources = &serve_.run,
                       .served = &serve_});
  add({"bench",
       "Measure a server's throughput and latency",
       "headrace bench http://127.0.0.1:8000 --model churn --data new.csv --concurrency 1,8,64",
       {{"URL", "", "Where the server takes HTTP", Option::Arity::kOne,
         [this](const std::string& url) { bench_.url = url; }}}},
      bench_, bench);
  commands_.push_back({.name = "cache",
                       .summary = "Look into the cache, or shrink it",
                       .example = "headrace cache why 'clicks/*.parquet'"});
  using enum CacheOptions::Action;
  add_cache(kList, "ls", "List the entries", "");
  add_cache(kStats, "stats", "Show the size of each kind of entry", "");
  add_cache(kWhy, "why", "Say what a run on these files would rebuild, and why", " 'clicks/*.parquet'");
  add_cache(kVerify, "verify", "Check every checksum, and remove damaged entries", "");
  add_cache(kPrune, "prune", "Remove old or less useful entries", " --older-than 30d --max-size 20GiB");
  add_cache(kClear, "clear", "Remove every entry that no running job holds", "");
}

template <class Options, class Result>
void Commands::add(Command command, Options& options, Result (*function)(const Options&, const Observer&)) {
  command.options = options_of(options);
  command.resources = &options.run;
  command.runs_on_cluster = std::is_same_v<Options, TrainOptions> || requires { options.rows = RowChoice::kAll; };
  if constexpr (requires { options.output; }) command.output = &options.output;
  command.run = [&options, function](const Observer& observer) {
    Result result = function(options, observer);
    Outcome outcome{to_json(result), to_text(result), quiet_text(result)};
    if constexpr (requires { result.trained; }) outcome.model = result.trained;
    if constexpr (requires { to_html(result); }) outcome.html = [kept = std::move(result)] { return to_html(kept); };
    return outcome;
  };
  commands_.push_back(std::move(command));
}

void Commands::add_cache(CacheOptions::Action action, const std::string& name, const std::string& summary,
                         const std::string& arguments) {
  CacheOptions& options = cache_.emplace_back(action);
  add({"cache " + name, summary, "headrace cache " + name + arguments,
       action == CacheOptions::Action::kWhy ? std::vector{data_argument(options.data)} : std::vector<Option>()},
      options, manage_cache);
}

Command batches_command(BatchOptions& options) {
  return {"batches",
          "Shuffled and transformed batches",
          "headrace.batches('clicks/', target='label')",
          {data_argument(options.data)},
          options_of(options),
          &options.run};
}

std::set<std::string> configure(const Command& command, const std::vector<Setting>& settings,
                                const std::string& job_file) {
  std::set<std::string> given;
  for (const auto& [option, value, is_item] : settings) {
    given.insert(option->name);
    if (option->has_pairs()) given.insert(option->name + " " + value.substr(0, value.find('=')));
  }
  if (!job_file.empty()) {
    if (command.resources != nullptr) command.resources->job_file = job_file;
    // The ways to choose test rows exclude each other, so one on the command line overrides all in the file.
    std::set<std::string> overridden = given;
    const std::array<std::string, 3> splits{"split", "test", "test-where"};
    if (std::ranges::any_of(splits, [&](const std::string& name) { return given.contains(name); }))
      overridden.insert(splits.begin(), splits.end());
    std::vector<const Option*> options;
    for (const auto* list : {&command.arguments, &command.options}) {
      for (const Option& option : *list) options.push_back(&option);
    }
    given.merge(apply_job_file(job_file, options, overridden));
  }
  for (const auto& [option, value, is_item] : settings)
    (is_item && option->add_item ? option->add_item : option->set)(value);
  for (const Option& argument : command.arguments) {
    if (given.contains(argument.name) ||
        (argument.name == "DATA" && (given.contains("sql") || given.contains("QUERY"))))
      continue;
    throw Error(ErrorKind::kUsage, "missing_argument", formatted("`headrace {}` needs {}", command.name, argument.name),
                "For example: " + command.example);
  }
  return given;
}

}  // namespace headrace
