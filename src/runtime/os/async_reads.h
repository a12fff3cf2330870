#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/os/file.h"

namespace headrace {

/// A queue of asynchronous file reads that bypass the page cache. It uses Linux's older `io_submit`, because containers
/// often forbid `io_uring`.
class AsyncReads {
 public:
  /// The offset, the size and the buffer address of every read must be multiples of this.
  static constexpr size_t kSectorBytes = 4096;

  enum class Status : uint8_t {
    kOk,
    kFailed,
    kUnsupported,  ///< The file system does not allow direct reads.
  };
  struct Completion {
    uint64_t tag;
    Status status;
    size_t bytes;  ///< The number of bytes that were read.
  };

  /// Makes a queue for up to `max_reads` reads at once. Returns null if the kernel refuses.
  [[nodiscard]] static std::unique_ptr<AsyncReads> open(size_t max_reads);
  AsyncReads(const AsyncReads&) = delete;
  AsyncReads& operator=(const AsyncReads&) = delete;
  /// Waits for the reads that are still running.
  ~AsyncReads();

  /// Prepares a read from `path` at `offset`, which the next `submit` starts. If that succeeds, `into` must stay valid
  /// until `tag` is reported.
  [[nodiscard]] Status prepare(uint64_t tag, const Path& path, uint64_t offset, std::span<std::byte> into);
  /// Starts the prepared reads together, which wakes the disk only once. Calls `visit` for those that cannot start.
  void submit(const std::function<void(const Completion&)>& visit);
  /// Waits until a read ends or a signal arrives, and calls `visit` for the reads that have ended. If the wait itself
  /// fails, it throws a FileError that names `awaited`.
  void wait(const Path& awaited, const std::function<void(const Completion&)>& visit);

 private:
  struct Read {
    uint64_t tag;
    int descriptor;
    uint64_t offset;
    std::span<std::byte> into;
  };

  AsyncReads() = default;
  void close_files();

  uint64_t queue_ = 0;                      ///< The kernel's handle, or 0 if there is none.
  std::map<std::string, int> descriptors_;  ///< The files that were read lately, by their paths.
  std::vector<Read> prepared_;
};

}  // namespace headrace
