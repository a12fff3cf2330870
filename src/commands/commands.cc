#include "commands/commands.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/options/job_file.h"

// The only list of commands, in the order of help. For each NAME, one file of this folder defines NAME_command().
// clang-format off
#define HEADRACE_COMMANDS(COMMAND) \
  COMMAND(train)                   \
  COMMAND(predict)                 \
  COMMAND(evaluate)                \
  COMMAND(compare)                 \
  COMMAND(drift)                   \
  COMMAND(inspect)                 \
  COMMAND(export)                  \
  COMMAND(sql)                     \
  COMMAND(prepare)                 \
  COMMAND(describe)                \
  COMMAND(anomalies)               \
  COMMAND(graph)                   \
  COMMAND(plan)                    \
  COMMAND(doctor)                  \
  COMMAND(serve)                   \
  COMMAND(bench)                   \
  COMMAND(cache)
// clang-format on

namespace headrace {

#define HEADRACE_DECLARE(NAME) Command NAME##_command();
HEADRACE_COMMANDS(HEADRACE_DECLARE)
#undef HEADRACE_DECLARE

namespace {

void append_with_subcommands(std::vector<Command>& commands, Command command) {
  std::vector<Command> subcommands = std::exchange(command.subcommands, {});
  commands.push_back(std::move(command));
  std::ranges::move(subcommands, std::back_inserter(commands));
}

/// Returns the names that `settings` set and, for NAME=VALUE, also such entries as "table flights".
std::set<std::string> names_set_by(const std::vector<Setting>& settings) {
  std::set<std::string> names;
  for (const auto& [option, value, is_item] : settings) {
    names.insert(option->name);
    if (option->has_named_values()) names.insert(option->name + " " + value.substr(0, value.find('=')));
  }
  return names;
}

/// The ways to choose test rows exclude each other, so one on the command line overrides all in the job file.
std::set<std::string> overridden_by(std::set<std::string> given) {
  const std::array<std::string, 3> splits{"split", "test", "test-where"};
  if (std::ranges::any_of(splits, [&](const std::string& name) { return given.contains(name); }))
    given.insert(splits.begin(), splits.end());
  return given;
}

void require_arguments(const Command& command, const std::set<std::string>& given) {
  const bool has_query = given.contains("sql") || given.contains("QUERY");
  for (const Option& argument : command.arguments) {
    if (given.contains(argument.name) || (argument.name == "DATA" && has_query)) continue;
    throw Error(ErrorKind::kUsage, "missing_argument",
                formatted("[`headrace {}`] needs {}"_msg, command.name, argument.name),
                "For example: " + command.example);
  }
}

}  // namespace

void Command::adopt(std::vector<Option> declared) {
  for (Option& option : declared) {
    const bool is_positional = is_capital(option.name.front());
    (is_positional ? arguments : options).push_back(std::move(option));
  }
}

std::vector<Command> all_commands() {
  std::vector<Command> commands;
#define HEADRACE_APPEND(NAME) append_with_subcommands(commands, NAME##_command());
  HEADRACE_COMMANDS(HEADRACE_APPEND)
#undef HEADRACE_APPEND
  return commands;
}

std::set<std::string> configure(const Command& command, const std::vector<Setting>& settings,
                                const std::string& job_file) {
  std::set<std::string> given = names_set_by(settings);
  if (!job_file.empty()) {
    if (command.resources != nullptr) command.resources->job_file = job_file;
    std::vector<const Option*> options;
    for (const auto* list : {&command.arguments, &command.options}) {
      for (const Option& option : *list) options.push_back(&option);
    }
    given.merge(apply_job_file(job_file, options, overridden_by(given)));
  }
  for (const auto& [option, value, is_item] : settings) {
    const Option::Setter& set = is_item && option->add_item ? option->add_item : option->set;
    set(value);
  }
  require_arguments(command, given);
  return given;
}

}  // namespace headrace
