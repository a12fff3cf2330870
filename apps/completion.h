#pragma once

#include "commands/commands.h"

namespace headrace {

/// Adds `headrace completion SHELL`, which prints a script that completes all of `commands`.
void add_completion(std::vector<Command>& commands);

}  // namespace headrace
