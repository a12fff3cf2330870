#pragma once

#include <string>

namespace headrace {

/// A library that is loaded when a job first needs it, so that other jobs start without it. It is never unloaded.
class SharedLibrary {
 public:
  /// Throws an Error if it is not installed.
  explicit SharedLibrary(const std::string& name);

  /// A function of the library, or of one that it depends on.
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

/// The path of one of headrace's own programs: beside the program, library or module that this code is in or, if it is
/// not there, in the `bin` folder next to that one.
[[nodiscard]] std::string find_program(const std::string& name);
/// The same for one of its optional libraries. Empty if it is not installed.
[[nodiscard]] std::string find_library(const std::string& name);

}  // namespace headrace
