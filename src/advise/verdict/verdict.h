#pragma once

#include "headrace/profile.h"

namespace headrace {

/// Names what held a job back, and what would help. It looks at nothing but the evidence.
[[nodiscard]] Diagnosis diagnose(const Evidence& evidence);

/// Such as "768MiB" or "6GiB": a round size of at least `bytes`, as an option takes it.
[[nodiscard]] std::string size_option(double bytes);

}  // namespace headrace
