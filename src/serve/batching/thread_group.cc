#include "serve/batching/thread_group.h"

#include <system_error>

#include "base/text.h"

namespace headrace {

void ThreadGroup::start_first(const std::function<void()>& body) {
  try {
    first_ = std::jthread(body);
  } catch (const std::system_error& error) {
    throw Error(ErrorKind::kResources, "no_threads", formatted("cannot start a thread: {}", error.code().message()),
                "Raise `ulimit -u`, `ulimit -v` or the container's limit on processes.");
  }
}

bool ThreadGroup::try_start(const std::function<std::function<void()>()>& make_body) {
  constexpr uint64_t kThreadBytes = 128 * kKiB;  // The used part of a thread's stack, and the allocator's caches.
  std::optional<Reservation> stack = size() < max_threads_ ? spare_(kThreadBytes) : std::nullopt;
  if (!stack) return false;
  try {
    stacks_.reserve(size());
    others_.emplace_back(make_body());
  } catch (const std::exception&) {
    max_threads_ = size();
    return false;
  }
  stacks_.push_back(std::move(*stack));
  return true;
}

}  // namespace headrace
