#include "runtime/os/own_files.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace headrace {
namespace {

/// Returns the folder that holds `bin` and `lib`. The binary that contains this code is in one of them.
std::filesystem::path installation() {
  Dl_info info{};
  link_map* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&installation), &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_library = module != nullptr && module->l_name[0] != '\0';
  return std::filesystem::canonical(is_library ? module->l_name : "/proc/self/exe").parent_path().parent_path();
}

}  // namespace

std::string find_program(const std::string& name) { return installation() / "bin" / name; }

std::string find_library(const std::string& name) {
  const std::filesystem::path path = installation() / "lib" / name;
  return std::filesystem::exists(path) ? path.string() : "";
}

}  // namespace headrace
