#include "command_line.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void declare(CLI::App& app, const Option& option, bool positional, std::vector<Setting>& settings) {
  const std::string names = positional ? option.name : (option.name == "output" ? "-o,--" : "--") + option.name;
  if (option.is_flag()) {
    app.add_flag_callback(names, [&] { settings.emplace_back(&option, ""); }, option.help)->group(option.group);
    return;
  }
  const auto set_each = [&](const CLI::results_t& values) {
    for (const std::string& value : values) settings.emplace_back(&option, value);
    return true;
  };
  CLI::Option* added = app.add_option(names, set_each, option.help);
  if (option.arity == Option::Arity::kMany) added->expected(1, -1)->allow_extra_args();
  added->multi_option_policy(option.arity == Option::Arity::kOne ? CLI::MultiOptionPolicy::TakeLast
                                                                 : CLI::MultiOptionPolicy::TakeAll);
  if (!positional) added->option_text(option.placeholder)->group(option.group);
}

Error unknown(const std::string& kind, const std::string& word, const std::vector<std::string>& known,
              const std::string& help) {
  std::string close = nearest(word, known);
  for (const std::string& name : known) {
    if (close.empty() && word.size() > 3 && name.starts_with(word)) close = name;
  }
  return {ErrorKind::kUsage, "unknown_" + kind, formatted("there is no {} {}", kind, quote(word)),
          close.empty() ? formatted("`{} --help` lists them.", help) : formatted("Did you mean {}?", close)};
}

}  // namespace

const Command* parse_command_line(int argc, const char* const* argv, const std::vector<Command>& commands) {
  CLI::App root("Train models on tables that do not fit in memory, with one command.", "headrace");
  root.set_version_flag("--version", std::string("headrace ") + version());
  root.allow_extras()->require_subcommand(0, 1)->get_formatter()->enable_footer_formatting(false);
  root.get_formatter()->column_width(32);
  root.footer("Example:\n  " + commands.front().example);
  std::map<const CLI::App*, const Command*> leaves;
  std::vector<Setting> settings;
  std::string job_file;
  for (const Command& command : commands) {
    CLI::App* app = &root;
    for (const std::string& word : split(command.name, ' ')) {
      CLI::App* existing = app->get_subcommand_no_throw(word);
      app = existing != nullptr ? existing : app->add_subcommand(word)->require_subcommand(0, 1);
    }
    app->description(command.summary)->footer("Example:\n  " + command.example);
    for (const Option& argument : command.arguments) declare(*app, argument, true, settings);
    for (const Option& option : command.options) declare(*app, option, false, settings);
    if (command.resources != nullptr)
      app->add_option("--config", job_file, "A TOML file of these options. A flag overrides it")
          ->option_text("FILE")
          ->group("Job file");
    leaves[app] = &command;
  }
  try {
    root.parse(argc, argv);
  } catch (const CLI::Success& request) {
    root.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorKind::kUsage, "bad_option", printable(error.what()), "--help shows what each option takes.");
  }

  CLI::App* app = &root;
  std::string call = "headrace";
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    call += " " + app->get_name();
  }
  std::vector<std::string> known;
  const std::vector<std::string> extras = root.remaining(true);
  const Command* command = leaves.contains(app) ? leaves[app] : nullptr;
  if (command == nullptr || command->is_group()) {
    for (const CLI::App* child : app->get_subcommands({})) known.push_back(child->get_name());
    if (!extras.empty()) throw unknown("command", extras[0], known, call);
    throw Error(ErrorKind::kUsage, "missing_command", formatted("`{}` needs a command: {}", call, quote_list(known)),
                formatted("`{} --help` explains them.", call));
  }
  for (const Option& option : command->options) known.push_back("--" + option.name);
  known.emplace_back("--config");
  for (const std::string& extra : extras) {
    if (extra != "--") throw unknown("option", extra.substr(0, extra.find('=')), known, call);
  }
  configure(*command, settings, job_file);
  return command;
}

}  // namespace headrace
