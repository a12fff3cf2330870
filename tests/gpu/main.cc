// Runs the conformance suite on a GPU, and then measures each learner there and on the CPU.
// usage: gpu_check [ROWS]
#include <cstdio>

#include "conformance.h"
#include "runtime/os/machine.h"

namespace headrace {
namespace {

constexpr int kNoGpu = 77;

std::unique_ptr<Device> open_device() { return std::unique_ptr<Device>(headrace_open_device()); }

bool passes(const std::string& name, const std::function<void()>& check) {
  try {
    check();
  } catch (const std::exception& error) {
    std::printf("FAILED  %s: %s\n", name.c_str(), error.what());
    return false;
  }
  return true;
}

/// Bytes a second, of plain copies from pinned memory.
double link_speed() {
  constexpr size_t kBytes = 64 * kMiB;
  constexpr int kCopies = 16;
  MemoryBudget budget(kGiB, 0);
  Gpu gpu(open_device(), kBytes, budget);
  const PinnedBytes host = gpu.pin(kBytes);
  const DeviceBytes there = gpu.pool().allocate(kBytes, Stream::kCopy);
  Stopwatch watch;
  for (const int copies : {1, kCopies}) {
    watch = {};
    for (int i = 0; i < copies; ++i) gpu.send(there.get(), host.get(), kBytes);
    gpu.device().finish(gpu.device().mark(Stream::kCopy));
  }
  return kCopies * kBytes / watch.seconds();
}

void measure(const char* name, const Table& table, TrialOptions options, double link, double tolerance) {
  Trial cpu(table, options);
  const double cpu_seconds = cpu.train();
  options.device = open_device;
  options.caches_blocks = false;
  Trial trial(table, options);
  Gpu& gpu = *trial.gpu;
  trial.train();  // CUDA loads a kernel when it is first used.
  const auto bytes = static_cast<double>(gpu.report().sent_bytes);
  const double streamed = trial.train();
  gpu.tier().admits = true;
  trial.train();
  const double resident = trial.train();
  const auto millions = [&](const Trial& run, double seconds) {
    return static_cast<double>(run.rows_seen) / seconds / 1e6;
  };
  std::printf("%-9s %8.2f %9.2f %9.2f %7.0f%% %7.0f%% %10.5f %10.5f\n", name, millions(cpu, cpu_seconds),
              millions(trial, streamed), millions(trial, resident),
              100 * std::clamp(1 - (streamed - resident) / (bytes / link), 0.0, 1.0), 100 * bytes / streamed / link,
              cpu.score(), trial.score());
  require_close(trial.score(), cpu.score(), tolerance * cpu.score(), "the score");
}

bool measure_learners(size_t rows) {
  const double link = link_speed();
  std::printf(
      "\nMillion rows a second, of %zu generated. The link copies %.1f GB/s. The CPU runs the plain reference "
      "kernels.\n"
      "Overlap is the share of the copying time by which streaming is not slower than resident blocks.\n"
      "%-9s %8s %9s %9s %8s %8s %10s %10s\n",
      rows, link / 1e9, "learner", "CPU", "streamed", "resident", "overlap", "of link", "CPU score", "GPU score");
  const MadeTable table = click_table(rows);
  TrialOptions options{.hashed_slots = 1U << 20, .is_small = false, .threads = machine_cores(), .gpu_memory = 8 * kGiB};
  bool all_pass = true;
  for (const auto& [name, kind, precision] : {std::tuple("linear", "linear", "fp32"),
                                              {"mlp fp32", "mlp", "fp32"},
                                              {"mlp bf16", "mlp", "bf16"},
                                              {"mlp fp16", "mlp", "fp16"},
                                              {"kmeans", "kmeans", "fp32"},
                                              {"pca", "pca", "fp32"}}) {
    options.learner = kind;
    options.gpu_precision = precision;
    all_pass &= passes(name, [&, label = name] { measure(label, table, options, link, 0.01); });
  }
  return all_pass;
}

int run(size_t rows) {
  try {
    std::printf("On %s\n", open_device()->name().c_str());
  } catch (const Error& error) {
    std::printf("The back end was built, but there is no GPU to check it on. %s\n", error.what());
    return kNoGpu;
  }
  bool all_pass = true;
  for (const ConformanceCheck& check : conformance_checks()) {
    const bool has_passed = passes(check.name, [&] { check.run(open_device); });
    if (has_passed) std::printf("ok      %s\n", check.name.c_str());
    all_pass &= has_passed;
  }
  return (rows == 0 || measure_learners(rows)) && all_pass ? 0 : 1;
}

}  // namespace
}  // namespace headrace

int main(int count, char** arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return headrace::run(count > 1 ? std::strtoull(arguments[1], nullptr, 10) : 4'000'000);
}
