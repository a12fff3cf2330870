#include "runtime/os/async_reads.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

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
  close_files();
}

void AsyncReads::close_files() {
  for (const auto& [path, descriptor] : std::exchange(descriptors_, {})) ::close(descriptor);
}

AsyncReads::Status AsyncReads::prepare(uint64_t tag, const Path& path, uint64_t offset, std::span<std::byte> into) {
  auto file = descriptors_.find(path.native());
  if (file == descriptors_.end()) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (descriptor < 0) return errno == EINVAL ? Status::kUnsupported : Status::kFailed;
    file = descriptors_.emplace(path.native(), descriptor).first;
  }
  prepared_.push_back({tag, file->second, offset, into});
  return Status::kOk;
}

void AsyncReads::submit(const std::function<void(const Completion&)>& visit) {
  constexpr size_t kMaxOpenFiles = 64;
  std::vector<iocb> reads(prepared_.size());
  std::vector<iocb*> pointers;
  for (const Read& prepared : std::exchange(prepared_, {})) {
    iocb& read = reads[pointers.size()];
    read.aio_data = prepared.tag;
    read.aio_lio_opcode = IOCB_CMD_PREAD;
    read.aio_fildes = prepared.descriptor;
    read.aio_buf = reinterpret_cast<uintptr_t>(prepared.into.data());
    read.aio_nbytes = prepared.into.size();
    read.aio_offset = static_cast<int64_t>(prepared.offset);
    pointers.push_back(&read);
  }
  for (size_t next = 0; next < reads.size();) {
    const long started = ::syscall(SYS_io_submit, queue_, reads.size() - next, &pointers[next]);
    if (started <= 0) visit({reads[next].aio_data, Status::kFailed, 0});
    next += std::max(started, 1L);
  }
  if (descriptors_.size() > kMaxOpenFiles) close_files();  // The kernel keeps a file open for a read that has started.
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
