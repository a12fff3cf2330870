// A library that decodes a file may crash on a damaged one, as ORC's does. Then the user at least learns which file.
#pragma once

#include <string>

namespace headrace {

/// While it lives, a crash on this thread is put down to the reading of that file.
class CrashNote {
 public:
  explicit CrashNote(const std::string& file_name);
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote();

 private:
  const std::string* outer_;
};

/// Has a crash print its thread's note, if there is one, before it ends the process. For programs, not libraries.
void print_crash_notes();

}  // namespace headrace
