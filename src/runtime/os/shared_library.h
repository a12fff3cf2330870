// Loads shared libraries at run time, and finds headrace's own programs and libraries.
#pragma once

#include <string>

namespace headrace {

/// A library that is loaded when a job first needs it, so that other jobs start without it. It is never unloaded.
class SharedLibrary {
 public:
  /// Throws an Error if the library is not installed.
  explicit SharedLibrary(const std::string& name);

  /// Looks up a function in the library or in its dependencies. Throws an Error if there is none.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_;
};

/// Declares a member that has the name and the type of a C function, in a struct whose `library` comes first.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HEADRACE_IMPORT(name) decltype(&::name) name = library.function<decltype(::name)>(#name)

/// Returns the path of one of headrace's own programs. It looks beside the binary that contains this code, and
/// otherwise in the `bin` folder next to that binary's folder.
[[nodiscard]] std::string find_program(const std::string& name);
/// Returns the path of one of headrace's optional libraries, or "" if it is not installed.
[[nodiscard]] std::string find_library(const std::string& name);

}  // namespace headrace
