// What every Device must pass. It needs no test framework, since a GPU machine may have none.
#pragma once

#include <ostream>

#include "trial.h"

namespace headrace {

struct ConformanceCheck {
  std::string name;
  std::function<void(const DeviceMaker&)> run;  ///< Throws if it fails.
};

inline std::ostream& operator<<(std::ostream& out, const ConformanceCheck& check) { return out << check.name; }

/// Operations, streams and the pool.
[[nodiscard]] std::vector<ConformanceCheck> device_checks();
/// Features, the tier, and each learner against the CPU's.
[[nodiscard]] std::vector<ConformanceCheck> learning_checks();

inline std::vector<ConformanceCheck> conformance_checks() {
  std::vector<ConformanceCheck> checks = device_checks();
  std::ranges::move(learning_checks(), std::back_inserter(checks));
  return checks;
}

inline void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("it is not so that " + what);
}

inline void require_close(double found, double wanted, double tolerance, const char* what) {
  if (!(std::abs(found - wanted) <= tolerance))
    throw std::runtime_error(std::string(what) + " is " + format_number(found) + ", not " + format_number(wanted));
}

/// The code of the Error that `body` throws, or nothing.
inline std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.code();
  }
  return {};
}

}  // namespace headrace
