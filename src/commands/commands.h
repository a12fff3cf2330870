// The commands with their arguments and options, for the front ends that set them from text.
#pragma once

#include <set>

#include "commands/options/option.h"
#include "headrace/api.h"
#include "headrace/observer.h"
#include "headrace/options.h"

namespace headrace {

/// A command's result, in each form that a front end may want.
struct Outcome {
  std::string json;
  std::string text;
  std::string quiet_text;             ///< What is printed even without a summary.
  ModelHandle model;                  ///< The model, if the command trains one.
  std::function<std::string()> html;  ///< Makes the report, if the command has one.
  bool says_no = false;               ///< A check said no, for which the program has an exit code of its own.
};

/// A command, with the values that its options set. It is good for one run.
struct Command {
  std::string name;  ///< Such as "train" or "cache ls".
  std::string summary;
  std::string example;
  bool runs_on_cluster = false;
  std::vector<Option> arguments;  ///< The positional arguments. All are required, except DATA beside a query.
  std::vector<Option> options;
  std::function<Outcome(const Observer&)> run;
  std::vector<Command> subcommands;  ///< The commands of a group, such as `cache`.

  std::shared_ptr<void> values;  ///< Owns the struct that the options set, and that the pointers below lead into.
  RunOptions* resources = nullptr;
  std::string* output = nullptr;         ///< Where the command writes, if it has that option.
  const ServeOptions* served = nullptr;  ///< Takes the place of `run` for `serve`, which another program carries out.

  [[nodiscard]] bool is_group() const { return !run && served == nullptr; }
  /// Takes the positional arguments and the options of `declared`.
  void adopt(std::vector<Option> declared);
};

/// Returns every command in the order of help, each group followed by its commands.
[[nodiscard]] HEADRACE_API std::vector<Command> all_commands();

/// Returns the command that sets `options` for `Batches`. Only Python has it, and it has no `run`.
[[nodiscard]] HEADRACE_API Command batches_command(BatchOptions& options);

/// One value of an argument or option.
struct Setting {
  const Option* option = nullptr;
  std::string value;
  bool is_item = false;  ///< The value is one item of a list, even if it has commas.
};

/// Sets the options of `job_file`, unless that is empty, and then `settings` over them. Returns the names of those that
/// were set. Throws a usage Error if a value is bad or an argument is missing.
HEADRACE_API std::set<std::string> configure(const Command& command, const std::vector<Setting>& settings,
                                             const std::string& job_file);

}  // namespace headrace
