#include "runtime/shared_library.h"

#include <dlfcn.h>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

void* checked(void* found) {
  if (found != nullptr) return found;
  const char* reason = ::dlerror();
  throw Error(ErrorKind::kInternal, "missing_library",
              formatted("cannot load a library: {}", printable(reason != nullptr ? reason : "")),
              "Install the packages that environment.yml lists, or run make.");
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name) : handle_(checked(::dlopen(name.c_str(), RTLD_NOW))) {}

void* SharedLibrary::symbol(const char* name) const { return checked(::dlsym(handle_, name)); }

}  // namespace headrace
