// Every command with its arguments and options, for the front ends that set them from text.
#pragma once

#include <list>
#include <set>

#include "commands/option_table.h"
#include "headrace/observer.h"

namespace headrace {

/// A command's result, in each form that a front end may want.
struct Outcome {
  std::string json;
  std::string text;
  std::string quiet_text;             ///< What is printed even without a summary.
  ModelHandle model;                  ///< From train.
  std::function<std::string()> html;  ///< Makes the report, if the command has one.
};

struct Command {
  std::string name;  ///< Such as "train" or "cache ls".
  std::string summary;
  std::string example;
  std::vector<Option> arguments;  ///< The positional ones. All are required, but for DATA beside a query.
  std::vector<Option> options;
  RunOptions* resources = nullptr;
  std::string* output = nullptr;  ///< If it has one.
  std::function<Outcome(const Observer&)> run;
  bool runs_on_cluster = false;
  const ServeOptions* served = nullptr;  ///< In place of `run`, for the command that another program carries out.

  [[nodiscard]] bool is_group() const { return !run && served == nullptr; }
};

/// The commands, and the values that their options set. Each is good for one run.
class Commands {
 public:
  Commands();
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  [[nodiscard]] std::vector<Command>& list() { return commands_; }

 private:
  template <class Options, class Result>
  void add(Command command, Options& options, Result (*function)(const Options&, const Observer&));
  void add_cache(CacheOptions::Action action, const std::string& name, const std::string& summary,
                 const std::string& arguments);

  TrainOptions train_;
  PredictOptions predict_;
  EvaluateOptions evaluate_;
  InspectOptions inspect_;
  ExportOptions export_;
  SqlOptions sql_;
  PrepareOptions prepare_;
  DescribeOptions describe_;
  AnomalyOptions anomalies_;
  GraphOptions graph_;
  PlanOptions plan_;
  DoctorOptions doctor_;
  ServeOptions serve_;
  BenchOptions bench_;
  std::list<CacheOptions> cache_;
  std::vector<Command> commands_;
};

/// What sets up `Batches`. It has no `run`.
[[nodiscard]] Command batches_command(BatchOptions& options);

/// One value of an argument or option.
struct Setting {
  const Option* option = nullptr;
  std::string value;
  bool is_item = false;  ///< One item of a list, even if it has commas.
};

/// Sets the options of `job_file`, unless that is empty, and then `settings` over them. Returns the names of those that
/// were set. Throws a usage Error if a value is bad or an argument is missing.
std::set<std::string> configure(const Command& command, const std::vector<Setting>& settings,
                                const std::string& job_file);

}  // namespace headrace
