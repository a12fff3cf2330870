#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>

#include "base/text.h"
#include "command_line.h"
#include "console.h"
#include "headrace/engine.h"
#include "report/report.h"

namespace headrace {
namespace {

/// Settings for the whole process, which a library may not make.
void tune_process() {
  // Arrow's own allocators keep what is freed, where the budget cannot have it back.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 0);
  // XGBoost's threads would spin for milliseconds at every barrier, which is ruinous when cores are shared.
  setenv("GOMP_SPINCOUNT", "2000", 0);
  // Readers come and go, and reusing their buffers spares a page fault for every 4 KiB.
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 64 * kMiB);
}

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
std::string quiet_text(const auto& /*result*/) { return ""; }

class Program {
 public:
  Program() {
    add("train", "Train a model, and score it on held-out rows",
        "headrace train 'clicks/*.parquet' --target label --memory 512MiB -o model.hrm", {data_argument(train_.data)},
        train_, train);
    add("predict", "Write a prediction for each row", "headrace predict model.hrm new.csv --keep id -o scores.csv",
        {model_argument(predict_.model), data_argument(predict_.data)}, predict_, predict);
    add("evaluate", "Score a model on labelled rows", "headrace evaluate model.hrm march.parquet",
        {model_argument(evaluate_.model), data_argument(evaluate_.data)}, evaluate_, evaluate);
    add("inspect", "Show what a model is, what it was trained on, and which columns matter",
        "headrace inspect model.hrm", {model_argument(inspect_.model)}, inspect_, inspect);
    add("export", "Write a model as ONNX, or trees in XGBoost's format",
        "headrace export model.hrm --format onnx -o model.onnx", {model_argument(export_.model)}, export_,
        export_model);
    add("sql", "Run a query within the memory budget, and print or write its rows",
        "headrace sql 'SELECT carrier, avg(arr_delay) FROM flights GROUP BY 1' --table flights=flights/",
        {query_argument(sql_.sql), data_argument(sql_.data)}, sql_, run_sql);
    add("prepare", "Write split and transformed rows as Parquet, for other trainers",
        "headrace prepare sales/ --target churned -o prepared/", {data_argument(prepare_.data)}, prepare_, prepare);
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

  void run(int argc, const char* const* argv) const {
    if (const Command* command = parse_command_line(argc, argv, commands_)) command->run();
  }

 private:
  template <class Options, class Result>
  void add(const std::string& name, const std::string& summary, const std::string& example,
           std::vector<Option> arguments, Options& options, Result (*function)(const Options&, const Observer&)) {
    std::vector<Option> list = options_of(options);
    list.push_back({"json", "", "Print the result as one JSON object", Option::Arity::kFlag,
                    [this](const std::string&) { json_ = true; }, "Output"});
    list.push_back({"quiet", "", "Print no progress or summary", Option::Arity::kFlag,
                    [this](const std::string&) { quiet_ = true; }, "Output"});
    commands_.push_back({name, summary, example, std::move(arguments), std::move(list), [this, &options, function] {
                           bool rows_on_stdout = false;
                           if constexpr (requires { options.output; }) rows_on_stdout = options.output == "-";
                           if (rows_on_stdout && json_)
                             throw Error(ErrorKind::kUsage, "missing_option",
                                         "with --json, standard output cannot take the rows too", "Pass -o FILE.");
                           const Result result = function(options, Console(quiet_).observer());
                           std::fputs((json_    ? to_json(result)
                                       : quiet_ ? quiet_text(result)
                                                : to_text(result))
                                          .c_str(),
                                      rows_on_stdout ? stderr : stdout);
                         }});
  }

  void add_cache(CacheOptions::Action action, const std::string& name, const std::string& summary,
                 const std::string& arguments) {
    CacheOptions& options = cache_.emplace_back(action);
    add("cache " + name, summary, "headrace cache " + name + arguments,
        action == CacheOptions::Action::kWhy ? std::vector{data_argument(options.data)} : std::vector<Option>(),
        options, manage_cache);
  }

  TrainOptions train_;
  PredictOptions predict_;
  EvaluateOptions evaluate_;
  InspectOptions inspect_;
  ExportOptions export_;
  SqlOptions sql_;
  PrepareOptions prepare_;
  std::list<CacheOptions> cache_;
  bool json_ = false;
  bool quiet_ = false;
  std::vector<Command> commands_;
};

int fail(const Error& error, std::span<char*> arguments) {
  std::fprintf(stderr, "error: %s\n", error.what());
  // The arguments may not have been parsed as far as --json.
  if (std::ranges::count(arguments, std::string_view("--json")) > 0) std::fputs(to_json(error).c_str(), stdout);
  return static_cast<int>(error.kind());
}

int run(int argc, char** argv) {
  try {
    Program program;
    program.run(argc, argv);
    return 0;
  } catch (const Error& error) {
    return fail(error, std::span(argv, argc));
  } catch (const std::exception& error) {
    return fail(Error(ErrorKind::kInternal, "internal", "internal fault: " + printable(error.what()),
                      "This is a bug in headrace. Please report it, with the command that you ran."),
                std::span(argv, argc));
  }
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  headrace::tune_process();
  const int status = headrace::run(argc, argv);
  headrace::shut_down();
  return status;
}
