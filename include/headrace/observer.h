#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "headrace/error.h"

namespace headrace {

struct Progress {
  std::string stage;    ///< Such as "reading" or "epoch 2".
  double fraction = 0;  ///< The share of this stage that is done.
  uint64_t rows = 0;    ///< The rows so far in this stage.
  double seconds = 0;   ///< The time so far in this stage.
};

/// How a caller watches and stops a job. Every member is optional. Calls come from any thread, one at a time.
struct Observer {
  std::function<void(const Progress&)> on_progress;
  std::function<void(const Warning&)> on_warning;
  /// Once this is true, the job throws an Error of kind kInterrupted within about a second.
  const std::atomic<bool>* cancel = nullptr;
};

}  // namespace headrace
