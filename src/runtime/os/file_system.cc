#include "runtime/os/file_system.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

namespace headrace {

FileSystem file_system_of(const std::filesystem::path& path) {
  struct statfs status{};
  ::statfs(path.c_str(), &status);
  const uint64_t free_bytes = status.f_bavail * static_cast<uint64_t>(status.f_bsize);
  switch (status.f_type) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC: return {FileSystem::Kind::kMemory, free_bytes};
    case NFS_SUPER_MAGIC:
    case SMB_SUPER_MAGIC:
    case 0xFF534D42:  // CIFS
    case 0xFE534D42:  // SMB2
    case 0x65735546:  // FUSE
      return {FileSystem::Kind::kNetworkOrFuse, free_bytes};
    default: return {FileSystem::Kind::kDisk, free_bytes};
  }
}

int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

int64_t changed_ns(const struct stat& status) { return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec; }

bool opens_unnamed_file(int flags) { return (flags & O_TMPFILE) == O_TMPFILE; }

bool opens_path_only(int flags) { return (flags & O_PATH) != 0; }

bool kernel_has_nvidia_driver() {
  return ::access("/proc/driver/nvidia/version", F_OK) == 0 || ::access("/sys/module/nvidia", F_OK) == 0;
}

}  // namespace headrace
