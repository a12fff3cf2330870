// The commands that look ahead: at a job before it runs, and at the machine. Each throws headrace::Error on failure.
#pragma once

#include <array>

#include "headrace/observer.h"
#include "headrace/results.h"

namespace headrace {

/// The options of `plan`, which writes no model and no report.
struct PlanOptions : TrainOptions {
  std::optional<double> deadline;  ///< Seconds.
  std::string machines;            ///< A table of machines to rank.
};

enum class Strategy : uint8_t { kInMemory, kOutOfCore, kCluster };
inline constexpr std::array kStrategyNames{"in-memory", "out-of-core", "cluster"};

struct RankedMachine {
  std::string name;
  uint64_t memory_bytes = 0;
  unsigned cores = 0;
  uint64_t gpu_bytes = 0;
  double interconnect = 0;      ///< Gbit/s, or 0 if it is not known.
  std::optional<double> price;  ///< The price of an hour.

  std::optional<Strategy> strategy;  ///< Nothing if the job does not fit.
  unsigned count = 1;                ///< How many such machines the job needs.
  double seconds = 0;
  std::optional<double> cost;
  std::string reason;  ///< Why the job does not fit, or needs several machines.
};

enum class Parallelism : uint8_t { kNone, kData, kModel, kPipeline };
inline constexpr std::array kParallelismNames{"none", "data", "model", "pipeline"};

/// How a network of some size must be spread over devices, to be trained with Adam in PyTorch.
struct DevicePlan {
  uint64_t device_bytes = 0;
  std::vector<std::pair<std::string, uint64_t>> memory;  ///< Parameters, gradients, optimiser and activations.
  Parallelism parallelism = Parallelism::kNone;
  uint64_t devices = 1;
  std::string reason;
};

struct PlanResult {
  TargetReport target;
  std::string model;
  Strategy strategy = Strategy::kOutOfCore;
  unsigned workers = 1;  ///< How many machines like this one the job needs.
  std::vector<std::string> reasons;

  uint64_t rows = 0;
  uint64_t sampled_rows = 0;
  uint64_t source_bytes = 0;
  uint64_t cache_bytes = 0;
  double passes = 0;        ///< The passes over the training rows, or the rounds of trees.
  double cold_seconds = 0;  ///< The times are NaN for a network that is too large to try.
  double warm_seconds = 0;
  uint64_t peak_bytes = 0;
  /// What the job must hold: parameters, gradients, optimiser, activations, buffers and program.
  std::vector<std::pair<std::string, uint64_t>> memory;
  uint64_t least_budget_bytes = 0;
  uint64_t in_memory_budget_bytes = 0;  ///< The budget with which later passes read no file.
  uint64_t least_ram_bytes = 0;
  uint64_t least_gpu_bytes = 0;

  std::vector<RankedMachine> machines;  ///< The best first.
  RunReport run;
  std::string step;                   ///< What `passes` counts: "pass" or "round".
  std::optional<DevicePlan> devices;  ///< Only a network has it.
};

struct DoctorOptions {
  RunOptions run;
  /// A file of what a job printed with --json. If it is given, that job is diagnosed instead of the machine.
  std::string profile;
};

struct Finding {
  enum class Status : uint8_t { kOk, kNote, kFault };

  std::string check;
  Status status = Status::kOk;
  std::string message;
  std::string fix;  ///< What to do. It is empty only if the status is kOk.
};

struct DoctorResult {
  std::vector<Finding> findings;
  std::optional<Diagnosis> diagnosis;  ///< Set only if a `profile` was given.
  RunReport run;
};

HEADRACE_API PlanResult plan(const PlanOptions& options, const Observer& observer = {});
HEADRACE_API DoctorResult doctor(const DoctorOptions& options, const Observer& observer = {});

}  // namespace headrace
