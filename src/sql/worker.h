// Starts the child process that runs DuckDB, and exchanges messages with it.
#pragma once

#include <functional>
#include <string>

#include "runtime/context.h"
#include "sql/protocol.h"

namespace headrace::sql {

/// A statement failed. `what()` is DuckDB's own message.
class QueryFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The worker exited because it was about to exceed its memory limit.
class OverLimit : public std::exception {};

/// The child process that runs DuckDB. It ends with this object, or with this process.
class Worker {
 public:
  using Receiver = std::function<void(ByteView)>;

  explicit Worker(Context& context);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Sends a request, and passes each part of the answer to `receive`. The worker cannot be used again after any
  /// exception other than QueryFailure.
  void request(Message message, const std::string& text, const Receiver& receive = {});
  /// Sets the folder whose peak size the profile records as spilled bytes.
  void watch_spill(Path folder) { spill_folder_ = std::move(folder); }

 private:
  void read(std::span<std::byte> into);
  void measure_spill();
  [[noreturn]] void explain_death();

  Context& context_;
  int socket_ = -1;
  int process_ = 0;
  Path spill_folder_;
  Stopwatch since_measured_;
};

}  // namespace headrace::sql
