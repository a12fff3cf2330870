#pragma once

#include "gpu/gpu.h"
#include "headrace/options.h"

namespace headrace {

/// Throws a usage Error that names the cause unless there is a GPU, a driver and a back end for it.
void require_gpu();

/// The size of a training job, from which --device auto decides whether to use a GPU.
struct LearningCost {
  double cells = 0;         ///< The cells of one pass, each weighted by the learner's work on it.
  uint64_t host_bytes = 0;  ///< The memory budget that the rest of the job would need on the CPU.
  uint64_t gpu_bytes = 0;
};

/// Decides whether a job learns on a GPU, loads the back end, and holds the GPU.
class GpuSession {
 public:
  /// The part of the self-check that needs the learners. It gets the folders for scratch files.
  using LearningCheck = std::function<void(Gpu&, const std::vector<Path>&)>;

  /// `options` must outlive the session.
  GpuSession(Context& context, const RunOptions& options, LearningCheck check_learning)
      : context_(context), options_(options), check_learning_(std::move(check_learning)) {}
  GpuSession(const GpuSession&) = delete;
  GpuSession& operator=(const GpuSession&) = delete;
  ~GpuSession() { close(); }

  /// Returns the job's GPU, or null if the job does not learn on one.
  [[nodiscard]] Gpu* gpu() const { return gpu_.get(); }

  /// Opens a GPU that passes its self-check and has room for `min_bytes`, unless one is open. Throws an Error that says
  /// why it cannot.
  void open(uint64_t min_bytes = 0);
  /// Under --device auto, opens a GPU if the job is large, the machine has one, and the budget has room for CUDA beside
  /// all that the job would need on the CPU. Warns if the GPU cannot be used.
  void open_if_worthwhile(const LearningCost& cost);
  /// Runs `learn`. If a GPU that --device auto chose fails, warns and runs it again on the CPU.
  void run_with_cpu_fallback(const std::function<void()>& learn);

 private:
  void run_self_check(const std::shared_ptr<Device>& device);
  void close();

  Context& context_;
  const RunOptions& options_;
  const LearningCheck check_learning_;
  /// The host memory of CUDA's libraries. They stay loaded, even if the GPU is not used after all.
  Reservation cuda_memory_;
  std::unique_ptr<Gpu> gpu_;
};

}  // namespace headrace
