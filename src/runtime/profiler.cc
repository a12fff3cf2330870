#include "runtime/profiler.h"

#include <algorithm>
#include <cmath>

#include "runtime/os/machine.h"

namespace headrace {
namespace {

constexpr size_t kMaxSamples = 128;

}  // namespace

Profiler::Phase::Phase(Profiler& profiler, const char* name) : profiler_(profiler), marker_(profiler.marker_) {
  if (marker_ != nullptr) marker_->begin_stage(name);
  const bool is_thread_of_job =
      std::ranges::any_of(profiler.timelines_, [&](const ThreadTimeline& timeline) { return &timeline == outer_; });
  if (!is_thread_of_job) ThreadTimeline::current() = &profiler.timelines_.front();
  stage_.emplace(ThreadTimeline::Activity{name, name});
}

Profiler::Phase::~Phase() {
  stage_.reset();
  ThreadTimeline::current() = outer_;
  if (marker_ != nullptr) marker_->end_stage();
  profiler_.sample_memory();
}

Profiler::Profiler(unsigned threads, const MemoryBudget& budget, uint64_t outside_bytes, bool is_projection)
    : budget_(budget), outside_bytes_(outside_bytes) {
  timelines_.emplace_back(clock_, ThreadTimeline::Activity{"other", "other"});
  while (timelines_.size() < threads) timelines_.emplace_back(clock_, ThreadTimeline::Activity());
  if (is_projection) projector_.emplace();
}

MemorySample Profiler::measure(double now) const {
  const int child = child_;
  const uint64_t resident = resident_bytes() + (child != 0 ? resident_bytes(child) : 0);
  return {now, resident - std::min(resident, outside_bytes_), budget_.reserved()};
}

void Profiler::sample_memory() {
  const double now = seconds();
  if (now < next_sample_) return;
  const std::scoped_lock lock(mutex_);
  if (now < next_sample_) return;
  if (samples_.size() == kMaxSamples) {  // Halve the samples, and keep the larger of each pair.
    for (size_t i = 0; i < kMaxSamples / 2; ++i)
      samples_[i] = std::ranges::max(samples_[2 * i], samples_[2 * i + 1], {}, &MemorySample::resident_bytes);
    samples_.resize(kMaxSamples / 2);
    sample_seconds_ = std::max(2 * sample_seconds_, now / (kMaxSamples / 2.0));
  }
  samples_.push_back(measure(now));
  next_sample_ = now + sample_seconds_;
}

void Profiler::note_workers(unsigned count, size_t wanted, uint64_t bytes_each, double seconds) {
  wanted = std::min(wanted, timelines_.size());
  if (count >= wanted) return;
  // Threads beyond the cores help only with waiting.
  const double useful = std::clamp<double>(machine_cores(), count, static_cast<double>(wanted));
  add("short_seconds", seconds * (1 - usual_speedup(count) / usual_speedup(useful)));
  raise("missing_thread_share", 1 - usual_speedup(count) / usual_speedup(static_cast<double>(wanted)));
  raise("wanted_budget_bytes", static_cast<double>(budget_.limit() + (wanted - count) * bytes_each));
}

void Profiler::add(const std::string& name, double amount) {
  const std::scoped_lock lock(mutex_);
  evidence_[name] += amount;
}

void Profiler::raise(const std::string& name, double value) {
  const std::scoped_lock lock(mutex_);
  evidence_[name] = std::max(evidence_[name], value);
}

std::map<std::string, StageReport> Profiler::stages(double now) const {
  struct Totals {
    double wall = 0;
    double active = 0;
  };
  std::map<std::string, Totals> phases;
  std::vector<ThreadTimeline::Tally> tallies;
  for (ThreadTimeline& timeline : timelines_) {
    for (const ThreadTimeline::Tally& tally : timeline.tallies(now)) {
      phases[tally.phase].active += tally.active;
      if (&timeline == &timelines_.front()) phases[tally.phase].wall += tally.active + tally.idle;
      tallies.push_back(tally);
    }
  }
  const double slice = ThreadTimeline::slice_seconds(now);
  std::map<std::string, StageReport> stages;
  for (const ThreadTimeline::Tally& tally : tallies) {
    const Totals& phase = phases[tally.phase];
    const double to_wall = phase.active > 0 ? phase.wall / phase.active : 0;
    StageReport& stage = stages[tally.stage];
    stage.seconds += to_wall * tally.active;
    stage.stalled_seconds += to_wall * tally.stalled;
    stage.busy_seconds += std::max(0.0, tally.active - tally.stalled);
    stage.waiting_seconds += tally.stalled + tally.idle;
    stage.threads.resize(static_cast<size_t>(std::ceil(now / slice)));
    for (size_t i = 0; i < stage.threads.size(); ++i) {
      const double elapsed_in_slice = std::min(slice, now - slice * static_cast<double>(i));
      stage.threads[i] += static_cast<float>(tally.slices.at(i) / elapsed_in_slice);
    }
  }
  return stages;
}

Profile Profiler::profile(double now) const {
  const std::scoped_lock lock(mutex_);
  Profile profile{stages(now), ThreadTimeline::slice_seconds(now), budget_.peaks(), samples_, evidence_};
  profile.memory.push_back(measure(now));
  if (projector_) {
    std::map<std::string, double> phase_seconds;
    for (const ThreadTimeline::Tally& tally : timelines_.front().tallies(now))
      phase_seconds[tally.phase] += tally.active + tally.idle;
    profile.projection = projector_->projection(static_cast<unsigned>(timelines_.size()), phase_seconds);
  }
  return profile;
}

}  // namespace headrace
