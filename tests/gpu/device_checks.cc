#include "base/random.h"
#include "conformance.h"
#include "gpu/session/self_check.h"
#include "train/gpu_trials.h"

namespace headrace {
namespace {

struct Bench {
  explicit Bench(const DeviceMaker& make, uint64_t limit = 16 * kMiB) : gpu(make(), limit, budget) {}

  MemoryBudget budget{kGiB, 0};
  Gpu gpu;
};

void check_product(Gpu& gpu, Precision precision, bool turns_left, bool turns_right, std::array<size_t, 3> sizes) {
  const auto [rows, depth, columns] = sizes;
  Random random(rows + depth);
  GpuArrays arrays(gpu);
  const auto operand = [&](size_t height, size_t width, bool is_turned, std::vector<float>& storage) {
    Matrix device =
        is_turned ? arrays.matrix(precision, width, height).transposed() : arrays.matrix(precision, height, width);
    storage.resize((is_turned ? width : height) * device.step);
    Matrix host = device;
    host.data = storage.data();
    for (size_t i = 0; i < height * width; ++i) host.set(i / width, i % width, static_cast<float>(random.unit() - 0.5));
    gpu.upload(device.data, std::as_bytes(std::span(storage)).first(storage.size() * Matrix::cell_bytes(precision)));
    return std::pair(host, device);
  };
  std::array<std::vector<float>, 2> storage;
  const auto [left, left_there] = operand(rows, depth, turns_left, storage[0]);
  const auto [right, right_there] = operand(depth, columns, turns_right, storage[1]);
  std::vector<float> found(rows * (columns + 1), NAN);
  DeviceState device_state(gpu);
  gpu.device().multiply(left_there, right_there,
                        Matrix::of(device_state.of(std::span(found)), rows, columns, columns + 1));
  device_state.copy_to_host();
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) {
      double sum = 0;
      for (size_t k = 0; k < depth; ++k) sum += double{left.get(i, k)} * right.get(k, j);
      require_close(found[i * (columns + 1) + j], sum, 2e-5, "a product's cell");
    }
    require(std::isnan(found[i * (columns + 1) + columns]), "a product keeps to its columns");
  }
}

void check_products(const DeviceMaker& make) {
  Bench bench(make);
  for (const Precision precision : {Precision::kFp32, Precision::kBf16, Precision::kFp16}) {
    for (const std::array<size_t, 3> sizes :
         {std::array<size_t, 3>{1, 1, 1}, {1, 13, 200}, {33, 300, 1}, {17, 65, 24}}) {
      for (unsigned turns = 0; turns < 4; ++turns)
        check_product(bench.gpu, precision, (turns & 1U) != 0, turns > 1, sizes);
    }
  }
}

void check_sums(const DeviceMaker& make) {
  Bench bench(make);
  std::vector<float> numbers(1'200'001, 1);  // More than one trip through the pinned buffer.
  numbers[7] = 1e12F;
  double total = 5;
  DeviceState device_state(bench.gpu);
  bench.gpu.device().add_up(device_state.of(std::span(numbers)), numbers.size(), device_state.of_one(total));
  device_state.copy_to_host();
  require_close(total, 5 + 1'200'000 + double{1e12F}, 0, "a sum in fp64");
}

/// Memory that one stream still reads is freed, and the other is given it to write.
void check_reuse(const DeviceMaker& make) {
  constexpr size_t kCount = 1U << 18;
  Bench bench(make);
  Gpu& gpu = bench.gpu;
  double total = 0;
  DeviceState device_state(gpu);
  double* there = device_state.of_one(total);
  const PinnedBytes zeros = gpu.pin(kCount * sizeof(float));
  std::fill_n(zeros.get(), kCount * sizeof(float), std::byte{0});
  for (int round = 0; round < 8; ++round) {
    DeviceBytes memory = gpu.pool().allocate(kCount * sizeof(float), Stream::kCompute);
    auto* numbers = reinterpret_cast<float*>(memory.get());
    gpu.run(kCount, Fill{numbers, 1});
    gpu.device().finish(gpu.device().mark(Stream::kCompute));
    gpu.device().add_up(numbers, kCount, there);
    memory.reset();
    memory = gpu.pool().allocate(kCount * sizeof(float), Stream::kCopy);
    require(memory.get() == reinterpret_cast<std::byte*>(numbers), "freed memory is used again at once");
    gpu.send(memory.get(), zeros.get(), kCount * sizeof(float));
  }
  device_state.copy_to_host();
  require_close(total, 8 * kCount, 0, "a sum of ones");
}

void check_pool(const DeviceMaker& make) {
  Bench bench(make, 8 * kMiB);
  Pool& pool = bench.gpu.pool();
  const auto allocation_error = [&](size_t bytes) {
    return error_of([&] { std::ignore = pool.allocate(bytes, Stream::kCompute); });
  };
  std::vector<DeviceBytes> held;
  for (int i = 0; i < 8; ++i) held.push_back(pool.allocate(kMiB - 100, Stream::kCompute));
  require(pool.usage().used == 8 * kMiB && pool.usage().reserved == 8 * kMiB, "sizes are rounded up, and counted");
  require(allocation_error(1) == "gpu_memory", "a full pool reports a shortage");
  for (int i = 0; i < 8; i += 2) held[i].reset();
  require(pool.usage().used == 4 * kMiB && pool.usage().largest_free == kMiB, "the largest gap is reported");
  require(allocation_error(2 * kMiB) == "gpu_fragmented", "small gaps are reported as fragmentation");
  require(allocation_error(5 * kMiB) == "gpu_memory", "too few gaps are reported as a shortage");
  held[3].reset();
  require(pool.usage().largest_free == 3 * kMiB && allocation_error(3 * kMiB).empty(), "gaps merge on both sides");
  require(pool.allocate(kMiB, Stream::kCompute) && pool.usage().largest_free == 3 * kMiB, "the best gap is taken");
  held.clear();
  require(pool.usage().largest_free == 8 * kMiB && pool.usage().peak_used == 8 * kMiB, "all of it comes back");
}

void check_device_shortage(const DeviceMaker& make) {
  Bench bench(make, uint64_t{1} << 50);
  Pool& pool = bench.gpu.pool();
  const uint64_t bytes = bench.gpu.device().free_bytes() + 64 * kGiB;
  require(error_of([&] { std::ignore = pool.allocate(bytes, Stream::kCompute); }) == "gpu_taken",
          "the device is blamed");
  check_against_reference(bench.gpu);
}

void check_eviction(const DeviceMaker& make) {
  Bench bench(make, 8 * kMiB);
  BlockTier& tier = bench.gpu.tier();
  uint32_t count = 0;
  while (tier.admit({{}, count}, kMiB) != nullptr) ++count;
  require(count == 8 && tier.find({{}, 0}) != nullptr, "the tier admits until it is full, and keeps the oldest");
  const DeviceBytes memory = bench.gpu.pool().allocate(3 * kMiB, Stream::kCompute);
  require(tier.find({{}, 4}) != nullptr && tier.find({{}, 5}) == nullptr, "just enough of the newest give way");
  require(error_of([&] { std::ignore = bench.gpu.pool().allocate(6 * kMiB, Stream::kCompute); }) == "gpu_memory",
          "what cannot fit is refused");
  require(tier.find({{}, 0}) == nullptr, "all blocks go before that");
}

}  // namespace

std::vector<ConformanceCheck> device_checks() {
  return {{"self_check",
           [](const DeviceMaker& make) {
             Bench bench(make);
             check_against_reference(bench.gpu);
             check_learning(bench.gpu, {std::filesystem::temp_directory_path()});
           }},
          {"products", check_products},
          {"sums", check_sums},
          {"reuse", check_reuse},
          {"pool", check_pool},
          {"device_shortage", check_device_shortage},
          {"eviction", check_eviction}};
}

}  // namespace headrace
