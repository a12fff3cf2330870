// Trains on generated blocks, on the CPU's reference kernels or on a device.
#pragma once

#include <functional>

#include "gpu/gpu.h"
#include "learners/linear/linear_trainer.h"
#include "learners/mlp/mlp_trainer.h"
#include "made_table.h"
#include "model/model.h"
#include "scan/scan.h"

namespace headrace {

using DeviceMaker = std::function<std::unique_ptr<Device>()>;

/// Every encoding and kind of feature, with the targets `flag`, `grade` and `amount`, and the weight `weight`.
[[nodiscard]] MadeTable varied_table(size_t rows);
/// 13 counts and 26 categories, and the target `flag`.
[[nodiscard]] MadeTable click_table(size_t rows);

struct TrialOptions {
  ModelKind kind = ModelKind::kLinear;
  std::string target = "flag";
  std::string weight;
  std::optional<uint32_t> epochs = 1;
  bool crosses = false;
  std::string dropped;
  uint64_t hashed_slots = 8192;
  LinearOptions linear;
  MlpOptions mlp{.sizes = {4, 12, 9}, .batch = 100, .gpu_precision = Precision::kFp32};
  bool is_randomised = false;  ///< For PCA.
  unsigned threads = 2;

  DeviceMaker device;  ///< Empty for the CPU.
  uint64_t gpu_memory = uint64_t{64} << 20;
  bool caches_blocks = true;
  bool pauses = false;  ///< After every window it brings the state back, as for a checkpoint.
};

class Trial {
 public:
  Trial(const Table& table, const TrialOptions& options);

  /// Makes a new trainer, gives it its passes, and returns the seconds that they took.
  double train();
  /// On the test rows: the mean loss or inertia, or the first component's share of the variance.
  [[nodiscard]] double score();

  const TrialOptions options;
  Context context;
  Store store;
  Dataset dataset;
  Model model;
  LabelBinding labels;
  uint64_t rows_seen = 0;  ///< By the last trainer.

 private:
  [[nodiscard]] std::unique_ptr<Trainer> make_trainer();
};

}  // namespace headrace
