// Writes a job's profile as a trace, in the Trace Event format that Perfetto and Chrome open.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/profiler.h"

namespace headrace {

/// Every trace starts with this text, which is how an existing file is recognised as a trace.
inline constexpr std::string_view kTraceStart = R"({"traceEvents")";

/// Passes the trace to `append` in pieces. It holds each thread's spans, and the reserved memory by owner.
void write_trace(const Profiler& profiler, const Profile& profile, const std::function<void(std::string_view)>& append);

}  // namespace headrace
