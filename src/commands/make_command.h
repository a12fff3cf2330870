// What the file of a command needs to declare it.
#pragma once

#include "commands/commands.h"
#include "commands/options/shared_options.h"
#include "report/report.h"

namespace headrace {

/// Completes `command`, which so far has its name, summary and example. `add_options(list, options)` declares its
/// arguments and options, and `run` carries it out. `quiet_text` gives what is printed even under --quiet.
template <class Options, class Result>
Command make_command(Command command, const auto& add_options, Result (*run)(const Options&, const Observer&),
                     std::type_identity_t<std::string (*)(const Result&)> quiet_text = nullptr) {
  const auto options = std::make_shared<Options>();
  OptionList list;
  add_options(list, *options);
  command.adopt(list.take());
  command.values = options;
  command.resources = &options->run;
  if constexpr (requires { options->output; }) command.output = &options->output;
  command.run = [options, run, quiet_text](const Observer& observer) {
    Result result = run(*options, observer);
    Outcome outcome{to_json(result), to_text(result), quiet_text != nullptr ? quiet_text(result) : ""};
    if constexpr (requires { result.trained; }) outcome.model = result.trained;
    if constexpr (requires { result.says_no(); }) outcome.says_no = result.says_no();
    if constexpr (requires { to_html(result); }) outcome.html = [kept = std::move(result)] { return to_html(kept); };
    return outcome;
  };
  return command;
}

}  // namespace headrace
