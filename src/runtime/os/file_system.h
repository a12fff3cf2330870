// What the system says about file systems, files and the flags that they are opened with.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>

#include "headrace/api.h"

namespace headrace {

struct FileSystem {
  enum class Kind : uint8_t { kDisk, kMemory, kNetworkOrFuse };

  Kind kind = Kind::kDisk;
  uint64_t free_bytes = 0;
};

/// `path` must exist.
[[nodiscard]] FileSystem file_system_of(const std::filesystem::path& path);

/// These return nanoseconds since 1970.
[[nodiscard]] HEADRACE_API int64_t modified_ns(const struct stat& status);
[[nodiscard]] HEADRACE_API int64_t changed_ns(const struct stat& status);

/// Whether `open` with these flags creates a file without a name.
[[nodiscard]] HEADRACE_API bool opens_unnamed_file(int flags);
/// Whether `open` with these flags only finds the file, and can neither read nor write it.
[[nodiscard]] HEADRACE_API bool opens_path_only(int flags);

/// Whether the kernel has loaded NVIDIA's driver. A container sees that even if it is given no GPU.
[[nodiscard]] bool kernel_has_nvidia_driver();

}  // namespace headrace
