#include "runtime/thread_timeline.h"

#include <algorithm>
#include <ctime>

namespace headrace {
namespace {

/// Returns the seconds that this thread has spent off the CPU, from an arbitrary origin. Only differences are
/// meaningful.
double seconds_off_cpu() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch() -
                                       std::chrono::seconds(used.tv_sec) - std::chrono::nanoseconds(used.tv_nsec))
      .count();
}

}  // namespace

ThreadTimeline*& ThreadTimeline::current() {
  thread_local ThreadTimeline* timeline = nullptr;
  return timeline;
}

double ThreadTimeline::slice_seconds(double now) {
  double seconds = 0x1p-14;
  while (seconds * kSlices <= now) seconds *= 2;
  return seconds;
}

ThreadTimeline::Activity ThreadTimeline::activity() const {
  const std::scoped_lock lock(mutex_);
  return activity_;
}

ThreadTimeline::Tally* ThreadTimeline::charge(double now) {
  while (slice_ * kSlices <= now) {
    slice_ *= 2;
    for (Tally& tally : tallies_) {
      for (size_t i = 0; i < kSlices; ++i)
        tally.slices[i] = 2 * i < kSlices ? tally.slices[2 * i] + tally.slices[2 * i + 1] : 0;
    }
  }
  const double start = since_;
  now = std::max(now, since_);
  since_ = now;
  if (activity_.phase == nullptr) return nullptr;
  const auto found = std::ranges::find_if(
      tallies_, [&](const Tally& tally) { return tally.stage == activity_.stage && tally.phase == activity_.phase; });
  Tally& tally = found != tallies_.end() ? *found : tallies_.emplace_back(Tally{activity_.phase, activity_.stage});
  if (activity_.is_idle) {
    tally.idle += now - start;
    return &tally;
  }
  tally.active += now - start;
  for (auto i = static_cast<size_t>(start / slice_); i < kSlices && static_cast<double>(i) * slice_ < now; ++i) {
    const double first = static_cast<double>(i) * slice_;
    tally.slices[i] += static_cast<float>(std::min(now, first + slice_) - std::max(start, first));
  }
  return &tally;
}

double ThreadTimeline::enter(const Activity& next) {
  const std::scoped_lock lock(mutex_);
  charge(clock_.seconds());
  activity_ = next;
  return since_;
}

void ThreadTimeline::leave(const Activity& previous, double start, double stalled) {
  const std::scoped_lock lock(mutex_);
  const double seconds = clock_.seconds() - start;
  if (Tally* tally = charge(start + seconds)) tally->stalled += std::clamp(stalled, 0.0, seconds);
  const char* name = activity_.is_idle ? "waiting" : activity_.stage;
  activity_ = previous;
  while (max_spans_ > 0 && spans_.size() == max_spans_) {
    shortest_span_ *= 2;
    std::erase_if(spans_, [&](const Span& span) { return span.seconds < shortest_span_; });
  }
  if (max_spans_ > 0 && name != nullptr && seconds >= shortest_span_) spans_.push_back({name, start, seconds});
}

void ThreadTimeline::keep_spans(size_t max_spans) {
  const std::scoped_lock lock(mutex_);
  max_spans_ = max_spans;
  spans_.reserve(max_spans);
}

std::vector<ThreadTimeline::Span> ThreadTimeline::spans() const {
  const std::scoped_lock lock(mutex_);
  return spans_;
}

std::vector<ThreadTimeline::Tally> ThreadTimeline::tallies(double now) {
  const std::scoped_lock lock(mutex_);
  charge(now);
  return tallies_;
}

InStage::InStage(const char* stage, Kind kind) : blocks_(kind == Kind::kBlocking) {
  if (timeline_ == nullptr) return;
  previous_ = timeline_->activity();
  start_ = timeline_->enter({previous_.phase, stage != nullptr ? stage : previous_.stage, kind == Kind::kIdling});
  if (blocks_) off_cpu_before_ = seconds_off_cpu();
}

InStage::InStage(const ThreadTimeline::Activity& activity) {
  if (timeline_ == nullptr) return;
  previous_ = timeline_->activity();
  start_ = timeline_->enter(activity);
}

InStage::~InStage() {
  if (timeline_ != nullptr) timeline_->leave(previous_, start_, blocks_ ? seconds_off_cpu() - off_cpu_before_ : 0);
}

}  // namespace headrace
