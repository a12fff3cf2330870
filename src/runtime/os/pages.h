#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace headrace {

[[nodiscard]] void* map_pages(size_t bytes);
void unmap_pages(void* start, size_t bytes);
/// An empty vector with that much room. Where that is large it is on huge pages, which spares most page faults.
[[nodiscard]] std::vector<std::byte> with_room_for(size_t bytes);

/// A zeroed array straight from the kernel, on huge pages where it is large. It stops being resident when destroyed.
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
