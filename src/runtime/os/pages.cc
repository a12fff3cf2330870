#include "runtime/os/pages.h"

#include <sys/mman.h>

#include <memory>
#include <new>

#include "base/text.h"

namespace headrace {

void* map_pages(size_t bytes) {
  if (bytes == 0) return nullptr;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  if (bytes >= 2 * kMiB) madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

std::vector<std::byte> reserve_on_huge_pages(size_t bytes) {
  std::vector<std::byte> room;
  room.reserve(bytes);
  void* start = room.data();
  if (std::align(2 * kMiB, 2 * kMiB, start, bytes) != nullptr)
    madvise(start, bytes / (2 * kMiB) * (2 * kMiB), MADV_HUGEPAGE);
  return room;
}

void touch_pages(std::span<std::byte> pages) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, which older headers lack.
  madvise(pages.data(), pages.size(), kPopulateForWriting);
}

void unmap_pages(void* start, size_t bytes) {
  if (start != nullptr) munmap(start, bytes);
}

}  // namespace headrace
