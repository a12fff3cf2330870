// Large buffers, which come straight from the kernel or use huge pages.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>
#include "headrace/api.h"

namespace headrace {

[[nodiscard]] HEADRACE_API void* map_pages(size_t bytes);
HEADRACE_API void unmap_pages(void* start, size_t bytes);
/// Has the system back these fresh pages with memory now. It is only a hint.
void touch_pages(std::span<std::byte> pages);
/// Returns an empty vector with a capacity of `bytes`. A large one asks for huge pages, which avoid most page faults.
[[nodiscard]] std::vector<std::byte> reserve_on_huge_pages(size_t bytes);

/// A zeroed array that is mapped from the kernel, on huge pages if it is large. Destroying it frees the memory at once.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Pages {
 public:
  Pages() = default;
  explicit Pages(size_t size) : items_(static_cast<T*>(map_pages(size * sizeof(T))), size) {}
  Pages(Pages&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~Pages() { unmap_pages(items_.data(), items_.size_bytes()); }

  [[nodiscard]] T* data() const { return items_.data(); }
  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] std::span<T> span() const { return items_; }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  std::span<T> items_;
};

}  // namespace headrace
