#include "report/trace.h"

#include "base/text.h"
#include "report/json_parts.h"

namespace headrace {

void write_trace(const Profiler& profiler, const Profile& profile,
                 const std::function<void(std::string_view)>& append) {
  std::string text(kTraceStart);
  text += R"(: [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "headrace"}})";
  const auto add = [&](const std::string& fields) {
    text += ",\n{\"pid\": 1, " + fields + "}";
    if (text.size() > 256 * kKiB) append(std::exchange(text, {}));
  };
  // Times are rounded to whole microseconds before subtracting, so that no span outlasts the span that contains it.
  const auto ticks = [](double seconds) { return std::llround(seconds * 1e6); };
  size_t thread = 0;
  for (const ThreadTimeline& timeline : profiler.timelines()) {
    ++thread;
    add(formatted(R"("tid": {0}, "ph": "M", "name": "thread_name", "args": {{"name": "thread {0}"}})", thread));
    std::vector<ThreadTimeline::Span> spans = timeline.spans();
    std::ranges::sort(spans, {}, &ThreadTimeline::Span::start);
    for (const auto& [stage, start, seconds] : spans) {
      add(formatted(R"("tid": {}, "ph": "X", "name": "{}", "ts": {}, "dur": {})", thread, stage, ticks(start),
                    ticks(start + seconds) - ticks(start)));
    }
  }
  for (const MemorySample& sample : profile.memory) {
    Json owners = Json::object();
    for (const auto& [owner, peak] : profile.peak_reserved_bytes)
      owners[owner] = sample.reserved_bytes.contains(owner) ? sample.reserved_bytes.at(owner) : 0;
    add(formatted(R"("ph": "C", "name": "resident", "ts": {}, "args": {{"bytes": {}}})", ticks(sample.seconds),
                  sample.resident_bytes));
    add(formatted(R"("ph": "C", "name": "reserved by", "ts": {}, "args": {})", ticks(sample.seconds),
                  owners.dump(-1, ' ', true, Json::error_handler_t::replace)));
  }
  append(text + "]}\n");
}

}  // namespace headrace
