// What this machine, and the container that we may be in, allow.
#pragma once

#include <cstdint>

namespace headrace {

/// Physical memory, or the tightest cgroup limit above this process if that is less.
[[nodiscard]] uint64_t machine_memory();
/// The cores that this process may use, by its affinity mask and its cgroup quota.
[[nodiscard]] unsigned machine_cores();

/// The same, whatever the cgroup and the mask say.
[[nodiscard]] uint64_t physical_memory();
[[nodiscard]] unsigned physical_cores();
/// How many threads leave most of the address space to the data, where `ulimit -v` limits it.
[[nodiscard]] unsigned threads_in_address_space();
/// How much faster that many threads usually are than one.
[[nodiscard]] constexpr double usual_speedup(double threads) { return 1 + 0.8 * (threads - 1); }

/// Both are of this process, or of the one with that id.
[[nodiscard]] uint64_t resident_bytes(int process = 0);
[[nodiscard]] uint64_t peak_resident_bytes(int process = 0);
/// Hands freed heap memory back to the kernel, so that it stops counting as resident.
void release_free_memory();

}  // namespace headrace
