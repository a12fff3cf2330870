#pragma once

#include "commands/commands.h"

namespace headrace {

/// Sets the options of the command that the arguments name, and returns it. Returns null after printing help or the
/// version. Throws a usage Error that suggests the nearest command or option.
[[nodiscard]] const Command* parse_command_line(int argc, const char* const* argv,
                                                const std::vector<Command>& commands);

}  // namespace headrace
