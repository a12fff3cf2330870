#include "io/source/read_memory.h"

#include <atomic>
#include <numeric>

#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {

/// A buffer may outlive its reader, so a pool deletes itself once both its reader and its buffers are gone.
class ReadMemory::Pool final : public arrow::MemoryPool {
 public:
  explicit Pool(ReadMemory& owner) : owner_(&owner) {}

  void close() {
    owner_ = nullptr;
    release();
  }

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    ARROW_RETURN_NOT_OK(admit(size, size));
    ARROW_RETURN_NOT_OK(system_.Allocate(size, alignment, out));
    bytes_ += size;
    ++references_;
    return arrow::Status::OK();
  }
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment, uint8_t** buffer) override {
    // The old buffer lives until it has been copied.
    ARROW_RETURN_NOT_OK(admit(new_size, new_size - old_size));
    ARROW_RETURN_NOT_OK(system_.Reallocate(old_size, new_size, alignment, buffer));
    bytes_ += new_size - old_size;
    return arrow::Status::OK();
  }
  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    system_.Free(buffer, size, alignment);
    bytes_ -= size;
    release();
  }

  [[nodiscard]] int64_t bytes_allocated() const override { return bytes_; }
  [[nodiscard]] int64_t total_bytes_allocated() const override { return system_.total_bytes_allocated(); }
  [[nodiscard]] int64_t num_allocations() const override { return system_.num_allocations(); }
  [[nodiscard]] std::string backend_name() const override { return system_.backend_name(); }

 private:
  arrow::Status admit(int64_t size, int64_t growth) {
    if (owner_ == nullptr || size <= 0) return arrow::Status::OK();
    if (this == owner_->arrays_ && std::cmp_greater(bytes_ + growth, owner_->max_array_bytes_)) {
      owner_->has_passed_array_limit_ = true;
      return arrow::Status::CapacityError("the batch is too large");
    }
    return for_arrow<arrow::Status>([&] {
      owner_->cover(size);
      return arrow::Status::OK();
    });
  }
  void release() {
    if (--references_ == 0) delete this;
  }

  arrow::MemoryPool& system_ = *arrow::system_memory_pool();
  ReadMemory* owner_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<uint64_t> references_ = 1;
};

ReadMemory::ReadMemory(MemoryBudget& budget, const std::string& file_name, uint64_t reserved_bytes)
    : budget_(budget),
      file_name_(file_name),
      reserved_bytes_(reserved_bytes),
      pages_(new Pool(*this)),
      arrays_(new Pool(*this)) {}

ReadMemory::~ReadMemory() {
  pages_->close();
  arrays_->close();
}

void ReadMemory::hold(Use use, uint64_t bytes) {
  uint64_t& held = held_.at(static_cast<size_t>(use));
  if (bytes <= held) return;
  cover(bytes - held);
  held = bytes;
}

arrow::MemoryPool* ReadMemory::page_pool() const { return pages_; }

arrow::MemoryPool* ReadMemory::array_pool() const { return arrays_; }

void ReadMemory::limit_array_growth(uint64_t bytes) {
  const auto used = static_cast<uint64_t>(arrays_->bytes_allocated());
  max_array_bytes_ = used + std::min(bytes, UINT64_MAX - used);
  has_passed_array_limit_ = false;
}

void ReadMemory::rethrow_refusal() const {
  if (refusal_) std::rethrow_exception(refusal_);
}

void ReadMemory::cover(uint64_t bytes) {
  const uint64_t needed =
      std::reduce(held_.begin(), held_.end()) + pages_->bytes_allocated() + arrays_->bytes_allocated() + bytes;
  const uint64_t covered = reserved_bytes_ + excess_.bytes();
  if (needed <= covered) return;
  // If this is refused, the rest of the run of long rows is likely to need as much again.
  budget_.expect_long_rows(needed - reserved_bytes_);
  try {
    budget_.grow(excess_, needed - covered + 2 * kMiB, "a run of long rows in " + file_name_);
  } catch (const Error&) {
    refusal_ = std::current_exception();
    throw;
  }
}

}  // namespace headrace
