// The files of --trace and --report. The checks come before any work, and throw an Error.
#pragma once

#include "headrace/results.h"
#include "runtime/context.h"

namespace headrace {

/// Has the profiler keep what a trace needs, in the memory that is returned.
[[nodiscard]] Reservation start_trace(Context& context, const std::string& location);
void save_trace(const Context& context, const std::string& location, const Profile& profile);

/// Both do nothing for an empty location.
void check_report(const Context& context, const std::string& location);
void save_report(const Context& context, const std::string& location, const std::function<std::string()>& make_page);

}  // namespace headrace
