// Checks that a new version of a model suits the clients of the one in service.
#pragma once

#include "serve/served_model.h"

namespace headrace::serve {

/// Says why a client of `current` would fail with `next`, or get answers to another question. Returns nothing if none
/// would.
[[nodiscard]] std::optional<std::string> breaking_change(const ServedModel& current, const ServedModel& next);

}  // namespace headrace::serve
