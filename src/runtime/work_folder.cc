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

}  // namespace

WorkFolder::WorkFolder(const std::vector<Path>& parents) {
  std::string failures;
  for (const Path& parent : parents) {
    try {
      sweep(parent);
      // Another process's sweep may remove the folder before it is locked.
      while (!lock_.is_open() || !lock_.try_lock() || !lock_.is_at_path()) {
        std::string name = fs::absolute(parent) / formatted("{}XXXXXX", kPrefix);
        if (::mkdtemp(name.data()) == nullptr) throw FileError(errno, parent);
        path_ = name;
        if (fs::exists(path_)) lock_ = File::open(path_);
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

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void WorkFolder::sweep(const Path& parent) {
  std::error_code error;
  for (fs::directory_iterator item(parent, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    struct stat status{};
    if (!item->path().filename().native().starts_with(kPrefix) || ::lstat(item->path().c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
      continue;
    try {
      std::error_code ignored;
      if (const File lock = File::open(item->path()); lock.try_lock()) fs::remove_all(item->path(), ignored);
    } catch (const FileError&) {
      continue;  // Its job has just ended.
    }
  }
}

}  // namespace headrace
