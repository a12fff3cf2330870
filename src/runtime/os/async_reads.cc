#include "runtime/os/async_reads.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace headrace {

std::unique_ptr<AsyncReads> AsyncReads::open(size_t max_reads) {
  std::unique_ptr<AsyncReads> reads(new AsyncReads());
  aio_context_t queue = 0;
  if (::syscall(SYS_io_setup, max_reads, &queue) != 0) return nullptr;
  reads->queue_ = queue;
  return reads;
}

AsyncReads::~AsyncReads() {
  if (queue_ != 0) ::syscall(SYS_io_destroy, queue_);
}

AsyncReads::Status AsyncReads::start(uint64_t tag, const Path& path, uint64_t offset, std::span<std::byte> into) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC);
  if (descriptor < 0) return errno == EINVAL ? Status::kUnsupported : Status::kFailed;
  iocb read{};
  read.aio_data = tag;
  read.aio_lio_opcode = IOCB_CMD_PREAD;
  read.aio_fildes = descriptor;
  read.aio_buf = reinterpret_cast<uintptr_t>(into.data());
  read.aio_nbytes = into.size();
  read.aio_offset = static_cast<int64_t>(offset);
  iocb* reads = &read;
  const bool has_started = ::syscall(SYS_io_submit, queue_, 1L, &reads) == 1;
  ::close(descriptor);  // The kernel keeps the file open for a read that has started.
  return has_started ? Status::kOk : Status::kFailed;
}

void AsyncReads::wait(const Path& awaited, const std::function<void(const Completion&)>& visit) {
  constexpr size_t kMaxEvents = 256;
  std::array<io_event, kMaxEvents> events{};
  const long count = ::syscall(SYS_io_getevents, queue_, 1L, events.size(), events.data(), nullptr);
  if (count < 0 && errno != EINTR) throw FileError(errno, awaited);
  for (const io_event& event : std::span(events).first(std::max(count, 0L))) {
    if (event.res >= 0) {
      visit({event.data, Status::kOk, static_cast<size_t>(event.res)});
    } else {
      visit({event.data, event.res == -EINVAL ? Status::kUnsupported : Status::kFailed, 0});
    }
  }
}

}  // namespace headrace
