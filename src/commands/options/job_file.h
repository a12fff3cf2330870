// Job files: a command's options, written as TOML.
#pragma once

#include <set>

#include "commands/options/option.h"

namespace headrace {

/// Sets options from a TOML file whose keys are their names. Paths in it are relative to the file. What is in
/// `overridden` is left alone: "drop" for an option, or "table" and "table flights" for one entry of a table of NAME =
/// VALUE. Returns the names that the file has. Throws a usage Error with the line of a key that is unknown, or of a bad
/// value.
std::set<std::string> apply_job_file(const std::string& path, const std::vector<const Option*>& options,
                                     const std::set<std::string>& overridden);

}  // namespace headrace
