// Trains on generated blocks, on the CPU or on a device.
#pragma once

#include <functional>

#include "data/made_table.h"
#include "gpu/gpu.h"
#include "model/model.h"
#include "scan/scan.h"
#include "train/local_executor.h"

namespace headrace {

using DeviceMaker = std::function<std::unique_ptr<Device>()>;

/// Every encoding and kind of feature, with the targets `flag`, `grade` and `amount`, and the weight `weight`.
[[nodiscard]] MadeTable varied_table(size_t rows);
/// 13 counts and 26 categories, and the target `flag`.
[[nodiscard]] MadeTable click_table(size_t rows);

struct TrialOptions {
  std::string learner = "linear";
  ParamValues params;  ///< They replace those of a small model.
  std::string target = "flag";
  std::string weight;
  std::optional<uint32_t> epochs = 1;
  bool crosses = false;
  std::string dropped;
  uint64_t hashed_slots = 8192;
  std::string gpu_precision = "fp32";
  bool is_small = true;  ///< Otherwise the learner has its default sizes.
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

  /// The weights or components of the last model.
  [[nodiscard]] std::vector<float> parameters(const std::string& part) const;

  const TrialOptions options;
  const Learner& learner = *find_learner(options.learner);
  const RunOptions run_options;
  Context context;
  Store store;

  std::unique_ptr<Gpu> gpu;
  GpuSession no_gpu{context, run_options, {}};

  LocalExecutor executor;
  Dataset& dataset = executor.dataset();
  ModelSpec spec;
  std::unique_ptr<Model> model;
  LabelBinding labels;
  uint64_t rows_seen = 0;  ///< By the last trainer.

 private:
  [[nodiscard]] TrainSpec train_spec() const;
};

}  // namespace headrace
