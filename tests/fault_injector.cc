// A system that fails on demand, for LD_PRELOAD. It counts the calls on paths under FAULT_PATH whose names are in
// FAULT_CALLS, and at call number FAULT_AT does what FAULT_MODE says:
//   fail  that call fails as on a full disk     full  that call and all later ones do
//   kill  the process dies, half-way through a write     stop  the process stops until it gets SIGCONT
// It writes "fault" to standard error when it acts. The call "spawn" starts a thread, and has no path.
//
// FAULT_LOCKS makes flock behave as on another file system:
//   nfs     only a regular file that is open for writing can be locked for all machines
//   none    there are no locks     broken  each lock fails with an unexpected error
// FAULT_CGROUP names a folder that stands for /sys/fs/cgroup. Its file "self" stands for /proc/self/cgroup.
// FAULT_LATE_WATCHDOG makes a thread that watches for a hang-up wake half a second late, as on a busy machine.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string path_of(int descriptor) {
  std::array<char, 4096> path{};
  const ssize_t size = readlink(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), path.data(), path.size());
  return {path.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

template <class Tear>
bool fails(std::string_view call, std::string_view path, Tear tear) {
  static std::atomic<long> calls = 0;
  if (setting("FAULT_CALLS").find(call) == std::string_view::npos || !path.starts_with(setting("FAULT_PATH")))
    return false;
  const long number = ++calls;
  const long at = std::stol(std::string(setting("FAULT_AT")));
  const std::string_view mode = setting("FAULT_MODE");
  if (number != at && (mode != "full" || number < at)) return false;
  if (number == at) std::fputs("fault\n", stderr);
  if (mode == "kill") tear();
  if (mode == "kill" || mode == "stop") kill(getpid(), mode == "kill" ? SIGKILL : SIGSTOP);
  errno = ENOSPC;
  return mode != "stop";
}

template <class Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
  const auto write = [&](size_t count) { return real(pwrite, "pwrite")(descriptor, data, count, offset); };
  return fails("write", path_of(descriptor), [&] { write(size / 2); }) ? -1 : write(size);
}

// DuckDB and Arrow write their files so, and headrace does not.
ssize_t write(int descriptor, const void* data, size_t size) {
  return fails("append", path_of(descriptor), [] {}) ? -1 : real(write, "write")(descriptor, data, size);
}

ssize_t pread(int descriptor, void* data, size_t size, off_t offset) {
  return fails("read", path_of(descriptor), [] {}) ? -1 : real(pread, "pread")(descriptor, data, size, offset);
}

int rename(const char* from, const char* to) noexcept {
  return fails("rename", to, [] {}) ? -1 : real(rename, "rename")(from, to);
}

int fsync(int descriptor) {
  return fails("sync", path_of(descriptor), [] {}) ? -1 : real(fsync, "fsync")(descriptor);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*), void* argument) noexcept {
  return fails("spawn", "", [] {}) ? EAGAIN
                                   : real(pthread_create, "pthread_create")(thread, attributes, body, argument);
}

int poll(pollfd* descriptors, nfds_t count, int milliseconds) {
  const bool is_late = !setting("FAULT_LATE_WATCHDOG").empty() && count == 1 && descriptors->events == POLLRDHUP;
  return real(poll, "poll")(descriptors, count, is_late ? milliseconds + 500 : milliseconds);
}

int flock(int descriptor, int operation) noexcept {
  const std::string_view locks = setting("FAULT_LOCKS");
  if (locks == "none" || locks == "broken") {
    errno = locks == "none" ? ENOLCK : EIO;
    return -1;
  }
  if (struct stat status{}; locks == "nfs" && fstat(descriptor, &status) == 0) {
    if (S_ISDIR(status.st_mode)) return 0;  // Each machine has a lock of its own.
    if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
      errno = EBADF;
      return -1;
    }
  }
  return real(flock, "flock")(descriptor, operation);
}

FILE* fopen(const char* name, const char* mode) {
  constexpr std::string_view kMount = "/sys/fs/cgroup";
  std::string path = name;
  if (const std::string folder(setting("FAULT_CGROUP")); !folder.empty()) {
    if (path.starts_with(kMount)) path = folder + path.substr(kMount.size());
    if (path == "/proc/self/cgroup") path = folder + "/self";
  }
  return real(fopen, "fopen")(path.c_str(), mode);
}
}
