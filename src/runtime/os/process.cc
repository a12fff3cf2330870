#include "runtime/os/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

namespace headrace {
namespace {

std::mutex trim_mutex;
int trim_threshold = 0;  ///< It stays 0 inside another program, whose heap settings are its own.

}  // namespace

void map_blocks_from(size_t bytes) { ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(bytes)); }

void keep_freed_memory(size_t bytes) {
  const std::scoped_lock lock(trim_mutex);
  trim_threshold = static_cast<int>(bytes);
  ::mallopt(M_TRIM_THRESHOLD, trim_threshold);
}

// `malloc_trim` leaves the end of a thread's heap alone. glibc trims that only when the thread frees a large block.
void trim_own_heap() {
  constexpr size_t kLargeBlock = size_t{64} * 1024;
  const std::scoped_lock lock(trim_mutex);
  if (trim_threshold == 0) return;
  ::mallopt(M_TRIM_THRESHOLD, 0);
  void* volatile block = ::operator new(kLargeBlock, std::nothrow);
  ::operator delete(block);
  ::mallopt(M_TRIM_THRESHOLD, trim_threshold);
}

ResidentMemory::ResidentMemory() : descriptor_(::open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

ResidentMemory::~ResidentMemory() { ::close(descriptor_); }

uint64_t ResidentMemory::bytes() const {
  std::array<char, 128> text{};
  // A preloaded library may wrap `pread` in code that a signal handler must not run.
  if (::syscall(SYS_pread64, descriptor_, text.data(), text.size() - 1, off_t{0}) <= 0) return 0;
  uint64_t resident_pages = 0;
  std::from_chars(std::strchr(text.data(), ' ') + 1, &text.back(), resident_pages);
  return resident_pages * static_cast<uint64_t>(::getpagesize());
}

void call_at_each_cpu_tick(void (*check)()) {
  static std::atomic<void (*)()> function;
  function = check;
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    const int interrupted_errno = errno;
    function.load()();
    errno = interrupted_errno;
  };
  ::sigaction(SIGPROF, &action, nullptr);
  const itimerval each_millisecond{{0, 1000}, {0, 1000}};
  ::setitimer(ITIMER_PROF, &each_millisecond, nullptr);
}

int64_t thread_id() { return ::syscall(SYS_gettid); }

std::string path_of_descriptor(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

int inheritable_file(std::span<const std::byte> bytes) {
  const int descriptor = ::memfd_create("headrace", 0);
  return descriptor >= 0 && ::write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes) ? descriptor : -1;
}

}  // namespace headrace
