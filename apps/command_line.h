#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/option_table.h"

namespace headrace {

struct Command {
  std::string name;  ///< Such as "train" or "cache ls".
  std::string summary;
  std::string example;
  std::vector<Option> arguments;  ///< The positional ones. All are required, but for DATA beside a query.
  std::vector<Option> options;
  std::function<void()> run;
};

/// Sets the options of the command that the arguments name, and returns it. Returns null after printing help or the
/// version. Throws a usage Error that suggests the nearest command or option.
[[nodiscard]] const Command* parse_command_line(int argc, const char* const* argv,
                                                const std::vector<Command>& commands);

}  // namespace headrace
