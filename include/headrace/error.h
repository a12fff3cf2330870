#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "headrace/api.h"

namespace headrace {

/// Whose move it is after a failure. The values are the program's exit codes.
enum class ErrorKind { kInternal = 1, kUsage = 2, kData = 3, kResources = 4, kInterrupted = 130 };

/// Every failure that headrace reports. `what()` gives the place and the cause and then, on an indented line, the
/// remedy.
class HEADRACE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, std::string code, const std::string& message, const std::string& remedy = {})
      : std::runtime_error(remedy.empty() ? message : message + "\n  " + remedy), kind_(kind), code_(std::move(code)) {}

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  /// A stable name for scripts, such as "unknown_column".
  [[nodiscard]] const std::string& code() const { return code_; }

 private:
  ErrorKind kind_;
  std::string code_;
};

/// Something that the user should know, but that does not stop the job.
struct Warning {
  std::string code;
  std::string message;
};

}  // namespace headrace
