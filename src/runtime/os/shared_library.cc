#include "runtime/os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

void* loaded(void* found) {
  if (found != nullptr) return found;
  const char* reason = ::dlerror();
  throw Error(ErrorKind::kInternal, "missing_library",
              formatted("cannot load a library: {}", printable(reason != nullptr ? reason : "")),
              "Install the packages that environment.yml lists, or run make.");
}

std::filesystem::path own_folder() {
  Dl_info info{};
  link_map* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&loaded), &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_library = module != nullptr && module->l_name[0] != '\0';
  return std::filesystem::canonical(is_library ? module->l_name : "/proc/self/exe").parent_path();
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name) : handle_(loaded(::dlopen(name.c_str(), RTLD_NOW))) {}

void* SharedLibrary::symbol(const char* name) const { return loaded(::dlsym(handle_, name)); }

std::string find_program(const std::string& name) {
  const std::filesystem::path folder = own_folder();
  return std::filesystem::exists(folder / name) ? folder / name : folder.parent_path() / "bin" / name;
}

std::string find_library(const std::string& name) {
  // The three places serve a library or module, an installed program, and a module in the build folder.
  for (const char* place : {".", "../lib", "../../lib"}) {
    if (const std::filesystem::path path = own_folder() / place / name; std::filesystem::exists(path)) return path;
  }
  return {};
}

}  // namespace headrace
