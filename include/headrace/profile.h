// Where a job's time and memory went, and what to do about it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

struct StageReport {
  double seconds = 0;          ///< The stage's share of the wall time. The stages' shares add up to the job's time.
  double stalled_seconds = 0;  ///< The part of `seconds` spent waiting for a disk or the network.
  // These two are summed over threads.
  double busy_seconds = 0;
  double waiting_seconds = 0;  ///< The time spent waiting for a disk, the network, or other threads.
  std::vector<float> threads;  ///< The mean number of threads in the stage, for each slice of the job's time.
};

struct MemorySample {
  double seconds = 0;
  uint64_t resident_bytes = 0;
  std::map<std::string, uint64_t> reserved_bytes;  ///< By owner.
};

enum class Bottleneck : uint8_t { kCompute, kPipeline, kStorage, kShuffle, kCommunication, kMemory, kFragmentation };
inline constexpr std::array kBottleneckNames{"compute",       "pipeline", "storage",      "shuffle",
                                             "communication", "memory",   "fragmentation"};

struct Advice {
  /// The options to add to the command line. It is empty if the advice is not an option to add.
  std::string options;
  std::string message;
  std::optional<double> seconds_saved;  ///< An estimate, where one can be made.
  std::string without;                  ///< An option to leave out.
};

/// The named figures on which a verdict is based. An absent figure is 0.
using Evidence = std::map<std::string, double>;

struct Diagnosis {
  Bottleneck verdict = Bottleneck::kCompute;
  std::string reason;
  std::vector<Advice> advice;  ///< The largest gain first.
};

struct ProjectedTime {
  uint64_t steps = 0;         ///< The number of parallel steps.
  double work_seconds = 0;    ///< Measured, on one core.
  double serial_seconds = 0;  ///< The part of the work that lies between parallel steps.
  double seconds = 0;         ///< Projected.
};

/// The time that a job's parallel steps and the serial work between them would allow on some number of cores.
struct Projection {
  unsigned cores = 0;
  ProjectedTime job;
  std::map<std::string, ProjectedTime> phases;
};

struct Profile {
  std::map<std::string, StageReport> stages;
  double slice_seconds = 0;
  std::map<std::string, uint64_t> peak_reserved_bytes;  ///< By owner.
  std::vector<MemorySample> memory;
  Evidence evidence;
  Diagnosis diagnosis;
  std::optional<Projection> projection;
};

}  // namespace headrace
