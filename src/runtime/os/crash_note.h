// Names the input file in the message of a crash. A library that decodes a file may crash on a damaged one, as ORC's
// does, and then the user at least learns which file it was.
#pragma once

#include <string>

namespace headrace {

/// While a CrashNote lives, a crash on this thread is attributed to the reading of `file_name`.
class CrashNote {
 public:
  explicit CrashNote(const std::string& file_name);
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote();

 private:
  const std::string* outer_;
};

/// Installs signal handlers that print the crashing thread's note, if it has one, before the process ends. Only
/// programs should call this, since a library must not take over signals.
void print_crash_notes();

}  // namespace headrace
