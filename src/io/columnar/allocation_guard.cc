#include "io/columnar/allocation_guard.h"

#include <arrow/memory_pool.h>

#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {
namespace {

constexpr uint64_t kLeastChecked = 8 * kMiB;
thread_local const AllocationGuard* current_guard = nullptr;

}  // namespace

class AllocationGuard::Pool final : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    const arrow::Status room = check_room(0, size);
    return room.ok() ? system_.Allocate(size, alignment, out) : room;
  }
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment, uint8_t** buffer) override {
    const arrow::Status room = check_room(old_size, new_size);
    return room.ok() ? system_.Reallocate(old_size, new_size, alignment, buffer) : room;
  }
  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override { system_.Free(buffer, size, alignment); }
  [[nodiscard]] int64_t bytes_allocated() const override { return system_.bytes_allocated(); }
  [[nodiscard]] int64_t total_bytes_allocated() const override { return system_.total_bytes_allocated(); }
  [[nodiscard]] int64_t num_allocations() const override { return system_.num_allocations(); }
  [[nodiscard]] std::string backend_name() const override { return system_.backend_name(); }

 private:
  static arrow::Status check_room(uint64_t old_size, uint64_t new_size) {
    return for_arrow<arrow::Status>([&] {
      expect_growth(old_size, new_size);
      return arrow::Status::OK();
    });
  }

  arrow::MemoryPool& system_ = *arrow::system_memory_pool();
};

AllocationGuard::AllocationGuard(const Context& context, const std::string& file_name, uint64_t planned_bytes)
    : context_(context), file_name_(file_name), planned_bytes_(planned_bytes) {
  current_guard = this;
}

AllocationGuard::~AllocationGuard() { current_guard = nullptr; }

void AllocationGuard::expect_growth(uint64_t old_size, uint64_t new_size) {
  const AllocationGuard* guard = current_guard;
  if (guard == nullptr || new_size <= std::max({old_size, guard->planned_bytes_, kLeastChecked})) return;
  // Whatever is made from a buffer next takes as much again.
  guard->context_.expect_room(2 * new_size - old_size, "a run of long rows in " + guard->file_name_);
}

arrow::MemoryPool* AllocationGuard::pool() {
  static auto* const kPool = new Pool;
  return kPool;
}

}  // namespace headrace
