// The memory and cores that the machine and the container allow, and the memory that a process uses.
#pragma once

#include <cstdint>

namespace headrace {

/// Returns the physical memory, or the tightest cgroup limit on this process if that is less.
[[nodiscard]] uint64_t machine_memory();
/// Returns the number of cores that the affinity mask and the cgroup quota allow this process.
[[nodiscard]] unsigned machine_cores();

/// These return the memory and the cores of the whole machine, and ignore cgroups and the affinity mask.
[[nodiscard]] uint64_t physical_memory();
[[nodiscard]] unsigned physical_cores();
/// Returns how many threads fit in a quarter of the free address space under `ulimit -v`, or UINT_MAX without a limit.
[[nodiscard]] unsigned threads_in_address_space();
/// Estimates how many times faster `threads` threads are than one.
[[nodiscard]] constexpr double usual_speedup(double threads) { return 1 + 0.8 * (threads - 1); }

/// Asks the system to let this process use the matrix registers of AMX, and returns whether it may.
[[nodiscard]] bool request_amx();

/// These return the current and the peak resident memory of the process with the given id. The id 0 means this process.
[[nodiscard]] uint64_t resident_bytes(int process = 0);
[[nodiscard]] uint64_t peak_resident_bytes(int process = 0);
/// Hands freed heap memory back to the kernel, so that it stops counting as resident.
void release_free_memory();

}  // namespace headrace
