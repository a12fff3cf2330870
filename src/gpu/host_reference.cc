#include "gpu/host_reference.h"

#include <cstring>
#include <new>
#include <numeric>

namespace headrace {
namespace {

class HostReference final : public Device {
 public:
  [[nodiscard]] std::string name() const override { return "CPU"; }
  [[nodiscard]] uint64_t free_bytes() const override { return UINT32_MAX; }

  [[nodiscard]] std::byte* reserve(size_t bytes) override { return pin(bytes); }
  void release(std::byte* memory) noexcept override { unpin(memory); }
  [[nodiscard]] std::byte* pin(size_t bytes) override {
    return static_cast<std::byte*>(::operator new(bytes, kAlignment));
  }
  void unpin(std::byte* memory) noexcept override { ::operator delete(memory, kAlignment); }

  [[nodiscard]] StreamMark mark(Stream stream) noexcept override { return {stream}; }
  void wait(Stream /*waiting*/, StreamMark /*mark*/) override {}
  void finish(StreamMark /*mark*/) override {}

  void copy(Stream /*stream*/, void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void clear(Stream /*stream*/, void* memory, size_t bytes) override { std::memset(memory, 0, bytes); }

  void launch(uint32_t count, const Kernel& kernel) override {
    for (uint32_t i = 0; i < count; ++i) kernel(i);
  }
  void multiply(const Matrix& a, const Matrix& b, const Matrix& out) override {
    for (size_t r = 0; r < out.rows; ++r) {
      for (size_t c = 0; c < out.columns; ++c) {
        double sum = 0;
        for (size_t k = 0; k < a.columns; ++k) sum += double{a.get(r, k)} * b.get(k, c);
        static_cast<float*>(out.data)[r * out.step + c] = static_cast<float>(sum);
      }
    }
  }
  void add_up(const float* numbers, size_t count, double* total) override {
    *total += std::accumulate(numbers, numbers + count, 0.0);
  }

  void begin_range(const char* /*name*/) noexcept override {}
  void end_range() noexcept override {}

 private:
  static constexpr std::align_val_t kAlignment{256};
};

}  // namespace

std::unique_ptr<Device> make_host_reference() { return std::make_unique<HostReference>(); }

}  // namespace headrace
