// Converts between Arrow's Status values and C++ exceptions.
#pragma once

#include <arrow/result.h>

#include <stdexcept>

namespace headrace {

/// A failure inside Arrow, or in a file's contents. The caller that knows the file's name turns it into an Error.
class ArrowFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Arrow does not implement the requested operation for this type.
class ArrowUnsupported : public ArrowFailure {
 public:
  using ArrowFailure::ArrowFailure;
};

/// Carries one of our exceptions through Arrow, from a callback that `for_arrow` wraps back to `check`.
struct CarriedException final : arrow::StatusDetail {
  std::exception_ptr exception = std::current_exception();

  [[nodiscard]] const char* type_id() const override { return "headrace"; }
  [[nodiscard]] std::string ToString() const override { return "headrace"; }
};

/// Throws unless `status` is OK.
inline void check(const arrow::Status& status) {
  if (status.ok()) return;
  if (const auto* carried = dynamic_cast<const CarriedException*>(status.detail().get())) {
    std::rethrow_exception(carried->exception);
  }
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (status.IsNotImplemented()) throw ArrowUnsupported(status.message());
  throw ArrowFailure(status.message());
}

template <class T>
T check(arrow::Result<T> result) {
  check(result.status());
  return result.MoveValueUnsafe();
}

/// Runs `body` in a callback from Arrow, and returns any exception as a Status.
template <class Result>
Result for_arrow(auto body) {
  try {
    return body();
  } catch (const std::exception& error) {
    return arrow::Status(arrow::StatusCode::IOError, error.what(), std::make_shared<CarriedException>());
  }
}

}  // namespace headrace
