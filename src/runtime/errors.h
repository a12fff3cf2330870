// Turns any failure into an Error.
#pragma once

#include "headrace/api.h"
#include "headrace/error.h"

namespace headrace {

/// Rethrows the current exception, as an Error if it is a failure of the machine.
[[noreturn]] void rethrow_explained();

[[nodiscard]] Error bad_option(const std::string& message, const std::string& remedy);
/// Turns an exception that is no Error into one that asks for a bug report.
[[nodiscard]] HEADRACE_API Error internal_fault(const std::exception& error);

auto run_guarded(const auto& command) {
  try {
    return command();
  } catch (...) {
    rethrow_explained();
  }
}

}  // namespace headrace
