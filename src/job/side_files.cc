#include "job/side_files.h"

#include "base/text.h"
#include "io/output/destination.h"
#include "report/trace.h"

namespace headrace {
namespace {

constexpr size_t kMaxSpans = 1U << 17;

Error bad_output(const char* option, const std::string& location, const char* problem, const char* remedy) {
  return {ErrorKind::kUsage, "bad_output", formatted("{}: {} {}", option, quote(display_name(location)), problem),
          remedy};
}

/// Returns whether a file exists and is not a trace. The name cannot show that, since data may be JSON too.
bool holds_something_else(const std::string& location) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(location, ignored)) return false;
  std::string head(kTraceStart.size(), '\0');
  head.resize(File::open(location).read(0, std::as_writable_bytes(std::span(head))));
  return !head.empty() && head != kTraceStart;
}

}  // namespace

Reservation start_trace(Context& context, const std::string& location) {
  if (location.empty()) return {};
  if (location == "-") throw bad_output("[--trace]"_msg, location, "is no file", "Name a file such as trace.json.");
  if (holds_something_else(location))
    throw bad_output("[--trace]"_msg, location, "exists, and is no trace",
                     "Name another file, so that this one is not lost.");
  const Destination trial(context, location);
  for (ThreadTimeline& timeline : context.profiler().timelines())
    timeline.keep_spans(kMaxSpans / context.pool().size());
  return context.budget().reserve(2 * kMaxSpans * sizeof(ThreadTimeline::Span), "the trace");
}

void save_trace(const Context& context, const std::string& location, const Profile& profile) {
  if (location.empty()) return;
  Destination file(context, location);
  write_trace(context.profiler(), profile, [&](std::string_view text) { file.append(text); });
  file.commit();
}

void check_report(const Context& context, const std::string& location) {
  if (location.empty()) return;
  const size_t end = is_url(location) ? location.find('?') : std::string::npos;
  const std::string name = lower(location.substr(0, end));
  if (!name.ends_with(".html") && !name.ends_with(".htm"))
    throw bad_output("[--report]"_msg, location, "does not end in .html", "Name a file such as report.html.");
  const Destination trial(context, location);
}

void save_report(const Context& context, const std::string& location, const std::function<std::string()>& make_page) {
  if (location.empty()) return;
  Destination file(context, location);
  file.append(make_page());
  file.commit();
}

}  // namespace headrace
