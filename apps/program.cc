#include "program.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/archive.h"
#include "base/text.h"
#include "command_line.h"
#include "commands/options/option_list.h"
#include "completion.h"
#include "console.h"
#include "headrace/engine.h"
#include "report/report.h"
#include "runtime/errors.h"
#include "runtime/os/crash_note.h"
#include "runtime/os/own_files.h"
#include "runtime/os/process.h"
#include "runtime/os/standard_streams.h"

namespace headrace {
namespace {

constexpr int kCheckSaidNo = 5;

/// Settings for the whole process, which a library may not make.
void tune_process() {
  // Arrow's own allocators keep what is freed, where the budget cannot have it back.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 0);
  // Readers come and go, and reusing their buffers spares a page fault for every 4 KiB.
  map_blocks_from(4 * kMiB);
  keep_freed_memory(64 * kMiB);
}

/// Dask is driven from Python, so the same command line is run again there.
[[noreturn]] void hand_over_to_python(std::span<char*> arguments) {
  std::string script =
      "import sys\ndel sys.path[0]\ntry: import headrace.__main__ as program\n"
      "except ImportError: sys.exit(print(f'error: --scheduler needs the Python package, which {sys.executable} "
      "lacks\\n"
      "  Install it there, or point HEADRACE_PYTHON at a Python that has it.', file=sys.stderr) or 2)\nprogram.main()";
  const char* chosen = std::getenv("HEADRACE_PYTHON");
  for (std::string python : chosen != nullptr ? std::vector<std::string>{chosen}
                                              : std::vector<std::string>{find_program("headrace-python"),
                                                                         find_program("python3"), "python3"}) {
    std::string flag = "-c";
    std::vector<char*> words{python.data(), flag.data(), script.data()};
    words.insert(words.end(), arguments.begin() + 1, arguments.end());
    words.push_back(nullptr);
    ::execvp(words[0], words.data());
  }
  throw Error(ErrorKind::kUsage, "no_dask", "[--scheduler] needs Python, which cannot be started"_msg,
              "Point HEADRACE_PYTHON at one that has the headrace package.");
}

/// The process keeps its id, so that signals reach the server.
[[noreturn]] void hand_over_to_server(ByteView settings, std::span<char*> arguments) {
  const int descriptor = inheritable_file(settings);
  std::string program = find_program("headrace-serve");
  std::string number = std::to_string(descriptor);
  std::vector<char*> words{program.data(), number.data()};
  words.insert(words.end(), arguments.begin() + 1, arguments.end());
  words.push_back(nullptr);
  if (descriptor >= 0) ::execv(words[0], words.data());
  throw Error(ErrorKind::kInternal, "missing_program",
              formatted("cannot start {}: {}", printable(program), std::strerror(errno)),
              "Install headrace again, or run make.");
}

/// Returns the exit code.
int run_command(int argc, char** argv, const Connector& connect) {
  std::vector<Command> commands = all_commands();
  bool json = false;
  bool quiet = false;
  for (Command& command : commands) {
    if (command.is_group()) continue;
    OptionList list;
    list.group("Output");
    list.flag("json", json, "Print the result as one JSON object");
    list.flag("quiet", quiet, "Print no progress or summary");
    command.adopt(list.take());
  }
  add_completion(commands);
  const Command* command = parse_command_line(argc, argv, commands);
  if (command == nullptr) return 0;
  if (command->served != nullptr) hand_over_to_server(serialise(*command->served, json, quiet), std::span(argv, argc));
  const bool rows_on_stdout = command->output != nullptr && *command->output == "-";
  if (rows_on_stdout && json)
    throw Error(ErrorKind::kUsage, "missing_option", "with --json, standard output cannot take the rows too",
                "Pass [-o FILE]."_msg);
  if (command->runs_on_cluster && !command->resources->scheduler.empty()) {
    if (!connect) hand_over_to_python(std::span(argv, argc));
    command->resources->connect = connect;
  }
  const Outcome outcome = command->run(Console(quiet).observer());
  const std::string& text = quiet ? outcome.quiet_text : outcome.text;
  std::fputs((json ? outcome.json : text).c_str(), rows_on_stdout ? stderr : stdout);
  return outcome.says_no ? kCheckSaidNo : 0;
}

int fail(const Error& error, std::span<char*> arguments) {
  std::fprintf(stderr, "error: %s\n", error.what());
  // The arguments may not have been parsed as far as --json.
  if (std::ranges::count(arguments, std::string_view("--json")) > 0) std::fputs(to_json(error).c_str(), stdout);
  return static_cast<int>(error.kind());
}

}  // namespace

int run_program(int argc, char** argv, const Connector& connect) {
  tune_process();
  occupy_closed_streams();
  print_crash_notes();
  try {
    const int code = run_command(argc, argv, connect);
    finish_standard_output();
    return code;
  } catch (const Error& error) {
    return fail(error, std::span(argv, argc));
  } catch (const std::exception& error) {
    return fail(internal_fault(error), std::span(argv, argc));
  }
}

}  // namespace headrace
