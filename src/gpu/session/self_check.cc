#include "gpu/session/self_check.h"

#include <numeric>

#include "base/random.h"
#include "base/text.h"
#include "gpu/session/gpu_kernels.h"
#include "kernels/kernels.h"
#include "loss/gpu_kernels.h"

namespace headrace {
namespace {

constexpr size_t kRows = 1000;
constexpr size_t kColumns = 24;
constexpr uint32_t kSlots = 5;

void expect_close(const Gpu& gpu, const char* what, const auto& found, const auto& wanted) {
  if (std::ranges::equal(found, wanted, [](double a, double b) { return std::abs(a - b) <= 1e-4 * (1 + std::abs(b)); }))
    return;
  throw failed_self_check(gpu, what);
}

/// Returns random multiples of an eighth in [-1, 1], whose products are exact in every precision.
std::vector<float> eighths(Random& random, size_t count) {
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(random.below(17)) / 8 - 1;
  return numbers;
}

void check_products(Gpu& gpu, Random& random) {
  std::vector<float> left = eighths(random, kRows * kColumns);
  std::vector<float> wanted(kColumns * kColumns);
  reference_kernels().multiply(MatrixView::of(left.data(), kRows, kColumns).transposed(),
                               MatrixView::of(left.data(), kRows, kColumns), wanted.data(), kColumns);
  for (const Precision precision : {Precision::kFp32, Precision::kBf16, Precision::kFp16}) {
    GpuArrays arrays(gpu);
    DeviceState device_state(gpu);
    std::vector<float> found(wanted.size());
    const Matrix rounded = arrays.matrix(precision, kRows, kColumns);
    gpu.run(left.size(), RoundInto{device_state.of(std::span(left)), rounded});
    gpu.device().multiply(rounded.transposed(), rounded,
                          Matrix::of(device_state.of(std::span(found)), kColumns, kColumns));
    device_state.copy_to_host();
    expect_close(gpu, "products", found, wanted);
  }
}

void check_losses_and_sums(Gpu& gpu, Random& random) {
  std::vector<float> margins = eighths(random, kRows);
  std::vector<float> labels(kRows);
  std::vector<uint32_t> slots(kRows);
  for (size_t r = 0; r < kRows; ++r) {
    labels[r] = static_cast<float>(random.below(2));
    slots[r] = random.below(kSlots);
  }
  std::vector<float> weights(kRows, 1.5F);
  std::vector<float> gradients(kRows);
  std::vector<double> wanted(kSlots + 1);
  wanted.back() = reference_kernels().logistic(margins.data(), labels.data(), weights.data(), kRows, gradients.data());
  for (size_t r = 0; r < kRows; ++r) wanted[slots[r]] += gradients[r];

  GpuArrays arrays(gpu);
  DeviceState device_state(gpu);
  std::vector<double> found(wanted.size());
  double* totals = device_state.of(std::span(found));
  const Features rows{.rows = kRows,
                      .slots = device_state.of(std::span(slots)),
                      .labels = device_state.of(std::span(labels)),
                      .weights = device_state.of(std::span(weights))};
  float* derivatives = device_state.of(std::span(margins));
  auto* losses = arrays.zeros<float>(kRows);
  const Matrix in_place = Matrix::of(derivatives, kRows, 1);
  gpu.run(kRows, Differentiate<Logistic>{{rows, in_place, in_place, losses}});
  gpu.device().add_up(losses, kRows, totals + kSlots);
  auto* sums = arrays.zeros<FixedSum>(kSlots);
  gpu.run(kRows, SumBySlot{derivatives, rows.slots, sums});
  gpu.run(kSlots, TakeSums{sums, totals});
  device_state.copy_to_host();
  expect_close(gpu, "gradients", margins, gradients);
  expect_close(gpu, "sums", found, wanted);
}

}  // namespace

Error failed_self_check(const Gpu& gpu, std::string_view what) {
  return {ErrorKind::kUsage, "gpu_self_check",
          formatted("the GPU {} computed wrong {} in a check", printable(gpu.device().name()), what),
          "Update its driver, or pass [--device cpu]."_msg};
}

void check_against_reference(Gpu& gpu) {
  Random random(0);
  check_products(gpu, random);
  check_losses_and_sums(gpu, random);
}

}  // namespace headrace
