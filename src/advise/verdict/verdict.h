#pragma once

#include "headrace/profile.h"

namespace headrace {

/// Names a job's bottleneck, and advises what would help. The result depends only on the evidence.
[[nodiscard]] Diagnosis diagnose(const Evidence& evidence);

/// Rounds `bytes` up to a size that an option takes, such as "768MiB" or "6GiB".
[[nodiscard]] std::string size_option(double bytes);

}  // namespace headrace
