// Lets Arrow's and Parquet's writers write to a function of ours.
#pragma once

#include <arrow/io/interfaces.h>

#include <exception>
#include <functional>
#include <utility>

#include "base/archive.h"
#include "runtime/os/file.h"

namespace headrace {

/// Passes the written bytes to `append`. Its first exception goes into `failure`, for the caller to rethrow, since
/// Parquet's writer would keep only the message. Later bytes are dropped.
class AppendingStream final : public arrow::io::OutputStream {
 public:
  AppendingStream(std::function<void(ByteView)> append, std::exception_ptr& failure)
      : append_(std::move(append)), failure_(failure) {}
  /// Writes to `file`, from its start.
  AppendingStream(const File& file, std::exception_ptr& failure)
      : AppendingStream([this, &file](ByteView bytes) { file.write(position_, bytes); }, failure) {}

  arrow::Status Write(const void* data, int64_t size) override {
    try {
      if (!failure_) append_(ByteView(static_cast<const std::byte*>(data), size));
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    position_ += size;
    return arrow::Status::OK();
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }

 private:
  const std::function<void(ByteView)> append_;
  std::exception_ptr& failure_;
  int64_t position_ = 0;
};

}  // namespace headrace
