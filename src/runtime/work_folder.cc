#include "runtime/work_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".headrace-work-";
/// The lock on this file shows that the folder's process is alive. A sweep leaves a folder without this file alone,
/// unless the folder is empty.
constexpr const char* kLockName = "lock";

/// Removes the lock file last, so that a later sweep can finish the job if this process is killed halfway.
void remove_work_folder(const Path& folder, File lock) {
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator item(folder, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    if (item->path() != lock.path()) fs::remove_all(item->path(), ignored);
  }
  ::unlink(lock.path().c_str());
  lock = File();  // NFS keeps an open file in the folder, under another name.
  ::rmdir(folder.c_str());
}

/// Creates and locks the lock file of a new folder. Returns a closed File if another process's sweep took the folder
/// first.
File lock_work_folder(const Path& folder) {
  try {
    File lock = File::create(folder / kLockName, 0600);
    const File::Lock state = lock.try_lock();
    if (state == File::Lock::kHeldByOther || !lock.is_at_path()) return {};
    if (state == File::Lock::kTaken) return lock;
    // Locks are unavailable here. A machine that has them would find the lock file unlocked and sweep the folder, so a
    // marker with another name replaces it.
    File marker = File::create(folder / "unlocked", 0600);
    ::unlink(lock.path().c_str());
    return marker;
  } catch (const FileError& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return {};
  }
}

/// Returns whether `path` is a work folder that belongs to this user. A symbolic link never is.
bool is_own_work_folder(const Path& path) {
  if (!path.filename().native().starts_with(kPrefix)) return false;
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return false;
  return S_ISDIR(status.st_mode) && status.st_uid == ::geteuid();
}

}  // namespace

WorkFolder::WorkFolder(const std::vector<Path>& parents) {
  std::string failures;
  for (const Path& parent : parents) {
    try {
      sweep(parent);
      while (!lock_.is_open()) {
        std::string name = fs::absolute(parent) / formatted("{}XXXXXX", kPrefix);
        if (::mkdtemp(name.data()) == nullptr) throw FileError(errno, parent);
        path_ = name;
        lock_ = lock_work_folder(path_);
      }
      return;
    } catch (const FileError& error) {
      failures += formatted("{}{}", failures.empty() ? "" : "; ", error.what());
    }
  }
  throw Error(ErrorKind::kResources, "no_scratch_space",
              formatted("cannot make a folder to work in: {}", printable(failures)),
              "Point [--cache-dir] or TMPDIR at a folder that you may write to, on a disk with room."_msg);
}

WorkFolder::~WorkFolder() { remove_work_folder(path_, std::move(lock_)); }

void WorkFolder::sweep(const Path& parent) {
  std::error_code error;
  for (fs::directory_iterator item(parent, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    if (!is_own_work_folder(item->path())) continue;
    try {
      File lock = File::open_for_writing(item->path() / kLockName);
      if (lock.try_lock() == File::Lock::kTaken) remove_work_folder(item->path(), std::move(lock));
    } catch (const FileError&) {
      ::rmdir(item->path().c_str());  // This removes only an empty folder, whose process died before it made the lock.
    }
  }
}

}  // namespace headrace
