// This process's heap, threads and descriptors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "headrace/api.h"

namespace headrace {

/// Makes the heap map each block of at least this size by itself, so that freeing it returns it to the kernel.
void map_blocks_from(size_t bytes);
/// Lets the heap keep this much freed memory at its end.
void keep_freed_memory(size_t bytes);
/// Returns to the kernel what `keep_freed_memory` has let the calling thread's heap keep. No other thread can do that.
void trim_own_heap();

/// Reads this process's resident memory without allocating, which a process that is short of memory may not do.
class ResidentMemory {
 public:
  ResidentMemory();
  ResidentMemory(const ResidentMemory&) = delete;
  ResidentMemory& operator=(const ResidentMemory&) = delete;
  ~ResidentMemory();

  /// Returns 0 if the system does not say. Safe in a signal handler.
  [[nodiscard]] uint64_t bytes() const;

 private:
  int descriptor_;
};

/// Has whichever thread is using the CPU call `check` at each tick of the kernel's clock, from a signal handler. A
/// process can have one such function.
void call_at_each_cpu_tick(void (*check)());

/// Returns the kernel's number for the calling thread, which Python calls its native id.
[[nodiscard]] HEADRACE_API int64_t thread_id();

/// Returns a path that opens what a descriptor of this process has open. It is a symbolic link to the file.
[[nodiscard]] HEADRACE_API std::string path_of_descriptor(int descriptor);
/// Puts `bytes` in a file in memory, which stays open in the program that this process becomes. Returns its descriptor,
/// or -1 with the cause in errno.
[[nodiscard]] int inheritable_file(std::span<const std::byte> bytes);

}  // namespace headrace
