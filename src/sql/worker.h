#pragma once

#include <functional>
#include <string>

#include "runtime/context.h"
#include "sql/protocol.h"

namespace headrace::sql {

/// DuckDB's own message.
class QueryFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The worker ended itself, since it would have passed its limit.
class OverLimit : public std::exception {};

/// The child process that runs DuckDB. It ends with this object, or with this process.
class Worker {
 public:
  using Receiver = std::function<void(ByteView)>;

  explicit Worker(Context& context);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Passes on the rows or bytes of the answer. After anything but a QueryFailure, the worker is of no more use.
  void request(Message message, const std::string& text, const Receiver& receive = {});
  /// Notes in the profile how much comes to lie there.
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
