#include "host_device.h"
#include "headrace/error.h"

#include <deque>
#include <functional>
#include <map>
#include <numeric>

namespace headrace {
namespace {

constexpr std::align_val_t kAlignment{256};

std::vector<float> rows_of(const Matrix& matrix) {
  std::vector<float> cells(matrix.rows * matrix.columns);
  for (size_t r = 0; r < matrix.rows; ++r) {
    for (size_t c = 0; c < matrix.columns; ++c) cells[r * matrix.columns + c] = matrix.get(r, c);
  }
  return cells;
}

void multiply_now(const Matrix& a, const Matrix& b, const Matrix& out) {
  const std::vector<float> left = rows_of(a);
  const std::vector<float> right = rows_of(b);
  for (size_t i = 0; i < a.rows; ++i) {
    float* __restrict sums = static_cast<float*>(out.data) + i * out.step;
    std::fill_n(sums, b.columns, 0.0F);
    for (size_t k = 0; k < a.columns; ++k) {
      for (size_t j = 0; j < b.columns; ++j) sums[j] += left[i * a.columns + k] * right[k * b.columns + j];
    }
  }
}

class HostDevice final : public Device {
 public:
  explicit HostDevice(const HostDeviceOptions& options) : options_(options) {}

  [[nodiscard]] std::string name() const override { return "simulated GPU"; }
  [[nodiscard]] uint64_t free_bytes() const override {
    uint64_t free = options_.bytes;
    for (const auto& [start, bytes] : reserved_) free -= bytes;
    return free;
  }

  [[nodiscard]] std::byte* reserve(size_t bytes) override {
    if (bytes > free_bytes()) return nullptr;
    return reserved_.emplace(pin(bytes), bytes).first->first;
  }
  void release(std::byte* memory) noexcept override {
    reserved_.erase(memory);
    unpin(memory);
  }
  [[nodiscard]] std::byte* pin(size_t bytes) override {
    auto* memory = static_cast<std::byte*>(::operator new(bytes, kAlignment));
    std::fill_n(memory, std::min<size_t>(bytes, 1U << 24), std::byte{0xff});  // Nothing may count on zeros.
    return memory;
  }
  void unpin(std::byte* memory) noexcept override { ::operator delete(memory, kAlignment); }

  [[nodiscard]] StreamMark mark(Stream stream) noexcept override {
    return {stream, queue(stream).done + queue(stream).work.size()};
  }
  void wait(Stream waiting, StreamMark mark) override {
    if (waiting != options_.ignores_waits_of) add(waiting, [this, mark] { finish(mark); });
  }
  void finish(StreamMark mark) override {
    for (Queue& waiting = queue(mark.stream); waiting.done < mark.number; ++waiting.done) {
      waiting.work.front()();
      waiting.work.pop_front();
    }
  }

  void copy(Stream stream, void* to, const void* from, size_t bytes) override {
    add(stream, [=] { std::memcpy(to, from, bytes); });
  }
  void clear(Stream stream, void* memory, size_t bytes) override {
    add(stream, [=] { std::memset(memory, 0, bytes); });
  }

  void launch(uint32_t count, const Kernel& kernel) override {
    if (options_.on_launch && !options_.on_launch(count, kernel)) return;
    const auto run = [count, kernel, backwards = options_.computes_late] {
      for (uint32_t i = 0; i < count; ++i) kernel(backwards ? count - 1 - i : i);
    };
    add(Stream::kCompute, run);
  }
  void multiply(const Matrix& a, const Matrix& b, const Matrix& out) override {
    const auto fits = [](const Matrix& matrix) {
      return matrix.step >= (matrix.is_transposed ? matrix.rows : matrix.columns);
    };
    if (a.columns != b.rows || a.precision != b.precision || out.rows != a.rows || out.columns != b.columns ||
        out.precision != Precision::kFp32 || out.is_transposed || !fits(a) || !fits(b) || !fits(out) ||
        a.rows * a.columns * b.columns == 0)
      throw std::logic_error("cuBLAS would not take this product");
    add(Stream::kCompute, [=] { multiply_now(a, b, out); });
    if (options_.miscalculates) launch(1, Fill{static_cast<float*>(out.data), 0});
  }
  void add_up(const float* numbers, size_t count, double* total) override {
    add(Stream::kCompute, [=] { *total += std::accumulate(numbers, numbers + count, 0.0); });
  }

  void begin_range(const char* /*name*/) noexcept override {}
  void end_range() noexcept override {}

 private:
  struct Queue {
    std::deque<std::function<void()>> work;
    uint64_t done = 0;
  };

  Queue& queue(Stream stream) { return queues_.at(static_cast<size_t>(stream)); }
  void add(Stream stream, std::function<void()> work) {
    queue(stream).work.push_back(std::move(work));
    if (!(stream == Stream::kCompute ? options_.computes_late : options_.copies_late)) finish(mark(stream));
  }

  const HostDeviceOptions options_;
  std::array<Queue, kStreams> queues_;
  std::map<std::byte*, size_t> reserved_;
};

}  // namespace

std::unique_ptr<Device> make_host_device(const HostDeviceOptions& options) {
  return std::make_unique<HostDevice>(options);
}

}  // namespace headrace
