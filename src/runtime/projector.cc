#include "runtime/projector.h"

#include <algorithm>
#include <vector>

namespace headrace {
namespace {

/// What it is taken to cost to start a loop and to wait for its end: a fixed part, and a part for each worker.
constexpr double kHandOverSeconds = 1e-6;
constexpr double kHandOverSecondsPerWorker = 1e-7;

/// The projector whose loop this thread is running, or null.
thread_local Projector* running_projector = nullptr;

}  // namespace

Projector::Serial::Serial() {
  if (running_projector != nullptr) start_ = running_projector->clock_.seconds();
}

Projector::Serial::~Serial() {
  if (running_projector != nullptr) running_projector->serial_seconds_ += running_projector->clock_.seconds() - start_;
}

std::exception_ptr Projector::run(size_t count, unsigned workers, const std::function<void(size_t, unsigned)>& body) {
  std::vector<double> busy_until(workers);
  serial_seconds_ = 0;
  running_projector = this;
  const double start = clock_.seconds();
  try {
    for (size_t index = 0; index < count; ++index) {
      const auto worker = std::ranges::min_element(busy_until);
      const double task_start = clock_.seconds();
      body(index, static_cast<unsigned>(worker - busy_until.begin()));
      *worker += clock_.seconds() - task_start;
    }
  } catch (...) {
    running_projector = nullptr;
    return std::current_exception();
  }
  running_projector = nullptr;
  const ThreadTimeline* timeline = ThreadTimeline::current();
  Loops& loops = loops_[timeline != nullptr ? timeline->activity().phase : "other"];
  ++loops.count;
  loops.span +=
      std::max(std::ranges::max(busy_until), serial_seconds_) + kHandOverSeconds + kHandOverSecondsPerWorker * workers;
  loops.work += clock_.seconds() - start;
  return nullptr;
}

Projection Projector::projection(unsigned cores, const std::map<std::string, double>& phase_seconds) const {
  Projection result{.cores = cores};
  for (const auto& [phase, seconds] : phase_seconds) {
    const Loops loops = loops_.contains(phase) ? loops_.at(phase) : Loops();
    const double serial = std::max(0.0, seconds - loops.work);
    const ProjectedTime time{loops.count, seconds, serial, serial + loops.span};
    result.phases[phase] = time;
    result.job = {result.job.steps + time.steps, result.job.work_seconds + time.work_seconds,
                  result.job.serial_seconds + time.serial_seconds, result.job.seconds + time.seconds};
  }
  return result;
}

}  // namespace headrace
