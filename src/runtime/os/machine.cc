#include "runtime/os/machine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <sys/resource.h>
#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <sys/syscall.h>
#include "base/text.h"

namespace headrace {
namespace {

/// Returns the folders of this process's cgroup and of all its ancestors, for cgroup versions 2 and 1.
std::vector<std::filesystem::path> cgroup_folders(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> parts = split(line, ':');
    if (parts.size() < 3) continue;
    const std::string& controllers = parts[1];
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && std::ranges::count(split(controllers, ','), controller) == 0) continue;
    std::filesystem::path folder = std::filesystem::path("/sys/fs/cgroup") / controllers;
    folders.push_back(folder);
    for (const auto& name : std::filesystem::path(parts[2]).relative_path()) {
      folder /= name;
      folders.push_back(folder);
    }
  }
  return folders;
}

std::string process_folder(int process) { return "/proc/" + (process == 0 ? "self" : std::to_string(process)); }

uint64_t status_bytes(std::string_view field, int process = 0) {
  std::ifstream status(process_folder(process) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stoull(line.substr(field.size())) * kKiB;
  }
  return 0;
}

}  // namespace

uint64_t physical_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

unsigned physical_cores() { return static_cast<unsigned>(sysconf(_SC_NPROCESSORS_ONLN)); }

uint64_t machine_memory() {
  uint64_t tightest = physical_memory();
  for (const auto& folder : cgroup_folders("memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (uint64_t limit = 0; std::ifstream(folder / name) >> limit) tightest = std::min(tightest, limit);
    }
    // In cgroup version 1, this is the only sign of a limit on an ancestor that the container cannot see.
    std::ifstream statistics(folder / "memory.stat");
    std::string key;
    for (uint64_t value = 0; statistics >> key >> value;) {
      if (key == "hierarchical_memory_limit") tightest = std::min(tightest, value);
    }
  }
  return tightest;
}

unsigned machine_cores() {
  cpu_set_t allowed{};
  const bool has_mask = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  auto cores = static_cast<double>(has_mask ? CPU_COUNT(&allowed) : physical_cores());
  for (const auto& folder : cgroup_folders("cpu")) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return static_cast<unsigned>(std::max(cores, 1.0));
}

unsigned threads_in_address_space() {
  // A thread needs a stack and an allocator arena, and the arena is first mapped at twice its size.
  constexpr uint64_t kAddressBytesPerThread = 136 * kMiB;
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT_MAX;
  const uint64_t spare = limit.rlim_cur - std::min<uint64_t>(limit.rlim_cur, status_bytes("VmSize:"));
  return static_cast<unsigned>(std::min<uint64_t>(1 + spare / 4 / kAddressBytesPerThread, UINT_MAX));
}

uint64_t resident_bytes(int process) {
  // This file is far quicker to read than `status`.
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream(process_folder(process) + "/statm") >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

uint64_t peak_resident_bytes(int process) { return status_bytes("VmHWM:", process); }

void release_free_memory() { malloc_trim(0); }

bool request_amx() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16.
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace headrace
