// The files of --trace and --report. Each function does nothing if its location is empty.
#pragma once

#include "headrace/results.h"
#include "runtime/context.h"

namespace headrace {

/// Checks that the trace can be written, and has the profiler record it. Returns the reservation for that record.
[[nodiscard]] Reservation start_trace(Context& context, const std::string& location);
void save_trace(const Context& context, const std::string& location, const Profile& profile);

/// Throws an Error unless an HTML report can be written to `location`. Call it before any work.
void check_report(const Context& context, const std::string& location);
void save_report(const Context& context, const std::string& location, const std::function<std::string()>& make_page);

}  // namespace headrace
