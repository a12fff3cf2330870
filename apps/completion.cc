#include "completion.h"

#include <map>

#include "base/text.h"

namespace headrace {
namespace {

/// Returns the words that an option or argument takes, with spaces between them, or "" if it takes any text.
std::string choices_of(const Option& option) { return join(option.choices, " "); }

/// Maps the words that have been typed after `headrace`, such as "" or "cache", to the words that may follow.
std::map<std::string, std::string> next_words(const std::vector<Command>& commands) {
  std::map<std::string, std::string> words;
  for (const Command& command : commands) {
    const size_t space = command.name.rfind(' ');
    words[space == std::string::npos ? "" : command.name.substr(0, space)] += command.name.substr(space + 1) + " ";
    for (const Option& argument : command.arguments) {
      if (!choices_of(argument).empty()) words[command.name] += choices_of(argument);
    }
  }
  return words;
}

std::string bash_script(const std::vector<Command>& commands) {
  std::string cases;
  for (const auto& [before, words] : next_words(commands))
    cases += formatted("    '{}':*) words='{}' ;;\n", before, words);
  std::string options = "    '') words='--help --version' ;;\n";
  // The longer of two names that start alike is to match first.
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    std::string names = command->resources != nullptr ? "--help --config" : "--help";
    for (const Option& option : command->options) {
      names += " --" + option.name;
      if (!choices_of(option).empty())
        cases += formatted("    '{}'*:--{}) words='{}' ;;\n", command->name, option.name, choices_of(option));
    }
    options += formatted("    '{}'*) words='{}' ;;\n", command->name, names);
  }
  return R"(_headrace_words() {
  local word=${COMP_WORDS[COMP_CWORD]} before="${COMP_WORDS[*]:1:$((COMP_CWORD - 1))}" words=
  case $before:${COMP_WORDS[COMP_CWORD - 1]} in
)" + cases +
         R"(  esac
  [[ $word == -* ]] && case $before in
)" + options +
         R"(  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _headrace_words headrace
)";
}

std::string fish_script(const std::vector<Command>& commands) {
  const auto quoted = [](const std::string& text) { return "'" + join(split(text, '\''), "\\'") + "'"; };
  std::string script;
  for (const auto& [before, words] : next_words(commands)) {
    script += formatted("complete -c headrace -f -n 'set -l w (commandline -opc); test \"$w[2..]\" = \"{}\"' -a '{}'\n",
                        before, words);
  }
  for (const Command& command : commands) {
    for (const Option& option : command.options) {
      std::string value = option.is_flag() ? "" : " -r";
      if (!option.choices.empty()) value = " -x -a " + quoted(choices_of(option));
      script += formatted("complete -c headrace -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                          split(command.name, ' ').back(), option.name, value, quoted(option.help));
    }
  }
  return script;
}

}  // namespace

void add_completion(std::vector<Command>& commands) {
  const auto shell = std::make_shared<std::string>();
  const auto run = [shell, &commands](const Observer&) {
    if (*shell == "fish") return Outcome{.text = fish_script(commands)};
    if (*shell == "bash") return Outcome{.text = bash_script(commands)};
    if (*shell == "zsh")
      return Outcome{.text = "autoload -U +X bashcompinit && bashcompinit\n" + bash_script(commands)};
    throw Error(ErrorKind::kUsage, "bad_option", formatted("there is no completion for {}", quote(*shell)),
                "Give bash, zsh or fish.");
  };
  const Option argument{.name = "SHELL",
                        .help = "bash, zsh or fish",
                        .type = Option::Type::kChoice,
                        .set = [shell](const std::string& name) { *shell = name; },
                        .get = [shell] { return *shell; },
                        .choices = {"bash", "zsh", "fish"}};
  commands.push_back({.name = "completion",
                      .summary = "Print a script that completes commands and options in a shell",
                      .example = "source <(headrace completion bash)",
                      .arguments = {argument},
                      .run = run});
}

}  // namespace headrace
