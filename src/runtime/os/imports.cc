#include "runtime/os/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <vector>

namespace headrace {
namespace {

/// The relocations that fill a slot of the global offset table, through which a library calls what it imports.
#if defined(__x86_64__)
constexpr uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_X86_64_GLOB_DAT;
#else
constexpr uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;
#endif

struct LoadedLibrary {
  std::string path;  ///< Empty for the program itself.
  uintptr_t base;
  std::span<const Elf64_Phdr> segments;
};

std::vector<LoadedLibrary> loaded_libraries() {
  std::vector<LoadedLibrary> libraries;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* found) {
        static_cast<std::vector<LoadedLibrary>*>(found)->push_back(
            {info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      &libraries);
  return libraries;
}

/// Sets the protection of the pages that the loader made read-only once it had filled them.
void protect_relocated_pages(const LoadedLibrary& library, int protection) {
  const auto page_of = [](uintptr_t address) { return address - address % ::getpagesize(); };
  for (const Elf64_Phdr& segment : library.segments) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    const uintptr_t start = library.base + segment.p_vaddr;
    if (::mprotect(std::bit_cast<void*>(page_of(start)), page_of(start + segment.p_memsz) - page_of(start),
                   protection) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot watch " + library.path);
  }
}

void redirect(const LoadedLibrary& library, const Elf64_Dyn* dynamic,
              const std::map<std::string_view, void*>& replacements) {
  std::map<Elf64_Sxword, uintptr_t> entries;
  for (; dynamic->d_tag != DT_NULL; ++dynamic) entries[dynamic->d_tag] = dynamic->d_un.d_val;
  // The loader turns these offsets into addresses, unless the dynamic section is read-only.
  const auto address = [&](Elf64_Sxword tag) {
    return entries[tag] + (entries[tag] < library.base ? library.base : 0);
  };
  const auto* symbols = std::bit_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  const auto* names = std::bit_cast<const char*>(address(DT_STRTAB));
  std::vector<std::pair<void**, void*>> slots;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation :
         std::span(std::bit_cast<const Elf64_Rela*>(address(table)), entries[size] / sizeof(Elf64_Rela))) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if ((type != kCallSlot && type != kAddressSlot) || symbol.st_shndx != SHN_UNDEF) continue;
      if (const auto found = replacements.find(names + symbol.st_name); found != replacements.end())
        slots.emplace_back(std::bit_cast<void**>(library.base + relocation.r_offset), found->second);
    }
  }
  if (slots.empty()) return;
  protect_relocated_pages(library, PROT_READ | PROT_WRITE);
  for (const auto& [slot, replacement] : slots) std::atomic_ref(*slot).store(replacement);
  protect_relocated_pages(library, PROT_READ);
}

}  // namespace

void redirect_imports(const std::map<std::string_view, void*>& replacements) {
  static std::set<const Elf64_Phdr*> done;
  for (const LoadedLibrary& library : loaded_libraries()) {
    if (done.contains(library.segments.data())) continue;
    // This waits for a thread that is still loading the library, and keeps the library from being unloaded.
    void* handle = ::dlopen(library.path.empty() ? nullptr : library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    const link_map* map = nullptr;
    if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) continue;
    if (map->l_addr != library.base) continue;  // It is another library of the same name.
    redirect(library, map->l_ld, replacements);
    done.insert(library.segments.data());
  }
}

}  // namespace headrace
