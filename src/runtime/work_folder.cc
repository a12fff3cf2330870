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
/// The file whose lock shows that a folder's process lives. A folder that holds anything but lacks it is never swept.
constexpr const char* kLockName = "lock";

/// The lock goes last, so that a sweep can finish the work of a process that is killed meanwhile.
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

/// Makes the lock of a new folder. It is closed if another process's sweep took the folder first.
File lock_work_folder(const Path& folder) {
  try {
    File lock = File::create(folder / kLockName, 0600);
    const File::Lock state = lock.try_lock();
    if (state == File::Lock::kHeldByOther || !lock.is_at_path()) return {};
    if (state == File::Lock::kTaken) return lock;
    // A machine that does have locks would take the folder for abandoned.
    File marker = File::create(folder / "unlocked", 0600);
    ::unlink(lock.path().c_str());
    return marker;
  } catch (const FileError& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return {};
  }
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
              "Point --cache-dir or TMPDIR at a folder that you may write to, on a disk with room.");
}

WorkFolder::~WorkFolder() { remove_work_folder(path_, std::move(lock_)); }

void WorkFolder::sweep(const Path& parent) {
  std::error_code error;
  for (fs::directory_iterator item(parent, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    struct stat status{};
    if (!item->path().filename().native().starts_with(kPrefix) || ::lstat(item->path().c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
      continue;
    try {
      File lock = File::open_for_writing(item->path() / kLockName);
      if (lock.try_lock() == File::Lock::kTaken) remove_work_folder(item->path(), std::move(lock));
    } catch (const FileError&) {
      ::rmdir(item->path().c_str());  // This removes only an empty folder, whose process died before it made the lock.
    }
  }
}

}  // namespace headrace
