#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "runtime/os/file.h"

namespace headrace {

/// A private, hidden folder for temporary files that need names, such as those that another process reads. The
/// destructor removes it. If the process is killed, the next process to make a work folder in the same place removes
/// it, provided that the file system has locks. Thread-safe.
class WorkFolder {
 public:
  /// Makes the folder in the first of `parents` that allows it. Throws an Error of kind kResources if none does.
  explicit WorkFolder(const std::vector<Path>& parents);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  [[nodiscard]] const Path& path() const { return path_; }
  /// Returns a path in the folder that has not been given out before.
  [[nodiscard]] Path new_path(const std::string& ending) { return path_ / (std::to_string(next_++) + ending); }

  /// Removes the work folders in `parent` whose processes have died.
  static void sweep(const Path& parent);

 private:
  Path path_;
  File lock_;
  std::atomic<uint64_t> next_ = 0;
};

}  // namespace headrace
