// The server's log.
#pragma once

#include <cstdio>

#include "base/text.h"
#include "runtime/os/file.h"

namespace headrace::serve {

/// Writes lines to standard error, each with the time in UTC. It is thread-safe. Never log any of a request's body.
class Log {
 public:
  explicit Log(bool quiet) : quiet_(quiet) {}

  void note(const std::string& text) const {
    if (!quiet_) write(text);
  }
  static void warn(const std::string& text) { write("warning: " + text); }
  static void write(const std::string& text) {
    std::fprintf(stderr, "%s %s\n", format_time(static_cast<double>(now_ns()) * 1e-9).c_str(), text.c_str());
  }

 private:
  bool quiet_;
};

}  // namespace headrace::serve
