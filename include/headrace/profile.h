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
  double seconds = 0;          ///< Its share of the wall time. Those of all stages add up to the job's.
  double stalled_seconds = 0;  ///< The part of that for which it waited for a disk or the network.
  // These two are summed over threads.
  double busy_seconds = 0;
  double waiting_seconds = 0;  ///< For a disk, the network, or other threads.
  std::vector<float> threads;  ///< How many were in it, on average, in each slice of the job's time.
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
  std::string options;  ///< To add to the command line. Empty if it takes more than that, or nothing.
  std::string message;
  std::optional<double> seconds_saved;  ///< An estimate, where one can be made.
  std::string without;                  ///< An option to leave out.
};

/// The figures that a verdict follows from, by name. One that is absent is 0.
using Evidence = std::map<std::string, double>;

struct Diagnosis {
  Bottleneck verdict = Bottleneck::kCompute;
  std::string reason;
  std::vector<Advice> advice;  ///< The largest gain first.
};

struct Profile {
  std::map<std::string, StageReport> stages;
  double slice_seconds = 0;
  std::map<std::string, uint64_t> peak_reserved_bytes;  ///< By owner.
  std::vector<MemorySample> memory;
  Evidence evidence;
  Diagnosis diagnosis;
};

}  // namespace headrace
