// Logs the files, folders and environment variables that this process uses. pyarrow, Polars and DuckDB reach them in
// native code, on threads of their own, so the only place to see them all is the C library's door.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/text.h"
#include "binding.h"
#include "runtime/os/file_system.h"
#include "runtime/os/imports.h"
#include "runtime/os/process.h"

namespace headrace::python {
namespace {

/// A file's mode, inode, size, and times of modification and change. It is empty if there is no such file.
using Stamp = std::optional<std::tuple<uint32_t, uint64_t, int64_t, int64_t, int64_t>>;

Stamp stamp_at(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return {{status.st_mode, status.st_ino, status.st_size, modified_ns(status), changed_ns(status)}};
}

/// A folder's times move with each temporary file, so its listing is stamped with a hash of its names instead.
Stamp stamp_of_listing(const std::string& path) {
  const Stamp folder = stamp_at(path);
  if (!folder) return std::nullopt;
  uint64_t names = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator item(path, error), end; !error && item != end; item.increment(error)) {
    const std::string name = item->path().filename();
    if (!name.starts_with(".headrace-") && name != "headrace-store") names += std::hash<std::string>()(name);
  }
  return {{std::get<0>(*folder), std::get<1>(*folder), static_cast<int64_t>(names), 0, 0}};
}

/// The first access of each kind to each name, in order. python/headrace/_recording.py describes the kinds.
struct AccessLog {
  explicit AccessLog(const std::vector<int64_t>& ignored);
  ~AccessLog() { close(); }
  void close();

  const int64_t owner = thread_id();
  const std::vector<int64_t> ignored_threads;
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<std::tuple<std::string, std::string, Stamp>> accesses;
};

std::mutex logs_mutex;
std::vector<AccessLog*> open_logs;
std::atomic<bool> is_logging = false;
/// Also set while a thread logs, so that the log's own calls are left out.
thread_local bool is_paused = false;

AccessLog::AccessLog(const std::vector<int64_t>& ignored) : ignored_threads(ignored) {
  const std::scoped_lock lock(logs_mutex);
  open_logs.push_back(this);
  is_logging = true;
}

void AccessLog::close() {
  const std::scoped_lock lock(logs_mutex);
  std::erase(open_logs, this);
  is_logging = !open_logs.empty();
}

void log_access(std::string_view kind, const std::string& name, const Stamp& stamp = {}) {
  const int64_t thread = thread_id();
  const std::scoped_lock lock(logs_mutex);
  for (AccessLog* log : open_logs) {
    if (std::ranges::count(log->ignored_threads, thread) > 0) continue;
    // Another thread may be no part of the function, so what it writes may be an input.
    const std::string_view logged = kind == "replace" && thread != log->owner ? "write" : kind;
    if (log->seen.emplace(logged, name).second) log->accesses.emplace_back(logged, name, stamp);
  }
}

/// Runs `body` if this thread's accesses are being logged.
void if_logging(const auto& body) {
  if (!is_logging || is_paused) return;
  const int error = errno;
  is_paused = true;
  body();
  is_paused = false;
  errno = error;
}

enum class Effect : uint8_t {
  kOpen,        ///< The next argument has the flags.
  kOpenStream,  ///< The next argument has the mode, as text.
  kLook,
  kList,
  kSearch,
  kMakeFolder,
  kReplace,
  kGetVariable,
  kGetWorkingFolder,
  kStartProcess,
};

struct WatchedFunction {
  const char* name;
  Effect effect;
  int path = -1;    ///< The position of the argument that has the path or the name.
  int folder = -1;  ///< The position of the descriptor that the path is relative to.
};

using enum Effect;
// clang-format off
constexpr auto kWatched = std::to_array<WatchedFunction>({
    {"open", kOpen, 0}, {"open64", kOpen, 0}, {"__open_2", kOpen, 0}, {"__open64_2", kOpen, 0},
    {"openat", kOpen, 1, 0}, {"openat64", kOpen, 1, 0}, {"__openat_2", kOpen, 1, 0}, {"__openat64_2", kOpen, 1, 0},
    {"fopen", kOpenStream, 0}, {"fopen64", kOpenStream, 0}, {"freopen", kOpenStream, 0}, {"freopen64", kOpenStream, 0},
    {"stat", kLook, 0}, {"stat64", kLook, 0}, {"__xstat", kLook, 1}, {"__xstat64", kLook, 1},
    {"lstat", kLook, 0}, {"lstat64", kLook, 0}, {"__lxstat", kLook, 1}, {"__lxstat64", kLook, 1},
    {"fstatat", kLook, 1, 0}, {"fstatat64", kLook, 1, 0}, {"__fxstatat", kLook, 2, 1}, {"__fxstatat64", kLook, 2, 1},
    {"statx", kLook, 1, 0}, {"access", kLook, 0}, {"faccessat", kLook, 1, 0}, {"chdir", kLook, 0},
    {"readlink", kLook, 0}, {"__readlink_chk", kLook, 0}, {"readlinkat", kLook, 1, 0},
    {"realpath", kLook, 0}, {"__realpath_chk", kLook, 0},
    {"opendir", kList, 0}, {"fdopendir", kList, -1, 0}, {"scandir", kList, 0}, {"scandir64", kList, 0},
    {"glob", kSearch, 0}, {"glob64", kSearch, 0}, {"nftw", kSearch, 0}, {"nftw64", kSearch, 0},
    {"mkdir", kMakeFolder, 0}, {"mkdirat", kMakeFolder, 1, 0},
    {"getenv", kGetVariable, 0}, {"secure_getenv", kGetVariable, 0},
    {"getcwd", kGetWorkingFolder}, {"__getcwd_chk", kGetWorkingFolder},
    // A child of vfork shares this memory until it calls one of the exec functions.
    {"posix_spawn", kStartProcess, 1}, {"posix_spawnp", kStartProcess, 1}, {"execv", kStartProcess, 0},
    {"execve", kStartProcess, 0}, {"execvp", kStartProcess, 0},
    {"fork", kStartProcess}, {"forkpty", kStartProcess}, {"system", kStartProcess}, {"popen", kStartProcess},
    {"rename", kReplace, 1}, {"renameat", kReplace, 3, 2},
});
// clang-format on

/// Each of those functions takes at most six integers or pointers, which all travel in registers.
using Arguments = std::array<intptr_t, 6>;

std::string absolute_path(int folder, const char* path) {
  if (path[0] == '/') return path;
  std::error_code ignored;
  if (folder != AT_FDCWD) return std::filesystem::read_symlink(path_of_descriptor(folder), ignored) / path;
  log_access("working_folder", "");
  return std::filesystem::current_path(ignored) / path;
}

int flags_of_mode(std::string_view mode) {
  const bool is_both = mode.find('+') != std::string_view::npos;
  if (mode.starts_with('r')) return is_both ? O_RDWR : O_RDONLY;
  return (is_both ? O_RDWR : O_WRONLY) | O_CREAT | (mode.starts_with('w') ? O_TRUNC : O_APPEND);
}

void log_open(const std::string& path, const Stamp& stamp, int flags) {
  if (opens_unnamed_file(flags)) return;
  const bool is_refused = (flags & O_EXCL) != 0 && stamp;
  if (is_refused || opens_path_only(flags)) return log_access("look", path, stamp);
  if ((flags & (O_TRUNC | O_EXCL)) != 0) return log_access("replace", path, stamp);
  if ((flags & O_ACCMODE) != O_WRONLY) log_access("read", path, stamp);
  if ((flags & O_ACCMODE) != O_RDONLY) log_access("write", path, stamp);
}

void log_call(const WatchedFunction& function, const Arguments& arguments) {
  const char* name = function.path < 0 ? "" : std::bit_cast<const char*>(arguments[function.path]);
  if (name == nullptr) return;
  if (function.effect == kGetVariable) return log_access("variable", name);
  if (function.effect == kGetWorkingFolder) return log_access("working_folder", "");
  if (function.effect == kStartProcess) return log_access("process", std::filesystem::path(name).filename());
  if (function.effect == kLook && name[0] == '\0') return;  // It asks about a file that is already open.
  const int folder = function.folder < 0 ? AT_FDCWD : static_cast<int>(arguments[function.folder]);
  const std::string path = absolute_path(folder, name);
  const Stamp stamp = stamp_at(path);
  const intptr_t next = arguments[function.path + 1];
  switch (function.effect) {
    case kOpen: return log_open(path, stamp, static_cast<int>(next));
    case kOpenStream: return log_open(path, stamp, flags_of_mode(std::bit_cast<const char*>(next)));
    case kList: return log_access("list", path, stamp_of_listing(path));
    case kSearch: return log_access("pattern", path);
    case kReplace: return log_access("replace", path, stamp);
    default: log_access("look", path, stamp);
  }
  if (function.effect == kMakeFolder && !stamp) log_access("write", path);
}

std::array<intptr_t (*)(intptr_t, ...), kWatched.size()> originals;

template <size_t kIndex>
intptr_t log_and_call(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f) {
  if_logging([&] { log_call(kWatched[kIndex], {a, b, c, d, e, f}); });
  return originals[kIndex](a, b, c, d, e, f);
}

template <size_t... kIndices>
std::map<std::string_view, void*> make_replacements(std::index_sequence<kIndices...> /*indices*/) {
  const std::array functions{reinterpret_cast<void*>(&log_and_call<kIndices>)...};
  std::map<std::string_view, void*> replacements;
  for (size_t f = 0; f < kWatched.size(); ++f) {
    originals[f] = reinterpret_cast<intptr_t (*)(intptr_t, ...)>(::dlsym(RTLD_DEFAULT, kWatched[f].name));
    if (originals[f] != nullptr) replacements[kWatched[f].name] = functions[f];
  }
  return replacements;
}

void watch_libraries() {
  static const auto replacements = make_replacements(std::make_index_sequence<kWatched.size()>());
  redirect_imports(replacements);
}

}  // namespace

void bind_access_log(nb::module_& module) {
  ::pthread_atfork([] { logs_mutex.lock(); }, [] { logs_mutex.unlock(); }, [] { logs_mutex.unlock(); });
  module.def("watch_libraries", watch_libraries);
  module.def("stamp", [](const nb::bytes& path, bool is_listing) {
    return (is_listing ? stamp_of_listing : stamp_at)(text_of(path));
  });
  module.def("pause_logging", [](bool pauses) { return std::exchange(is_paused, pauses); });
  module.def("log_access", [](const std::string& kind, const nb::bytes& name) {
    if_logging([&] { log_access(kind, text_of(name)); });
  });
  nb::class_<AccessLog>(module, "AccessLog").def(nb::init<std::vector<int64_t>>()).def("close", [](AccessLog& log) {
    log.close();
    nb::list accesses;
    for (const auto& [kind, name, stamp] : log.accesses)
      accesses.append(nb::make_tuple(kind, nb::bytes(name.data(), name.size()), stamp));
    return accesses;
  });
}

}  // namespace headrace::python
