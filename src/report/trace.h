#pragma once

#include <functional>
#include <string_view>

#include "runtime/profiler.h"

namespace headrace {

/// How a trace starts, by which a file is known to be one.
inline constexpr std::string_view kTraceStart = R"({"traceEvents")";

/// Each thread's spans, and memory by owner, in the Trace Event format that Perfetto and Chrome open.
void write_trace(const Profiler& profiler, const Profile& profile, const std::function<void(std::string_view)>& append);

}  // namespace headrace
