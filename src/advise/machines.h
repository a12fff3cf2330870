// The user's list of machines, and how a job would fare on each.
#pragma once

#include "headrace/planning.h"
#include "job/job.h"

namespace headrace {

/// What a job asks of any machine.
struct Needs {
  uint64_t least_budget_bytes = 0;
  uint64_t shared_bytes = 0;  ///< Of that, what a cluster would divide among its workers.
  uint64_t in_memory_budget_bytes = 0;
  uint64_t gpu_bytes = 0;  ///< 0 unless it must have a GPU.
  double one_thread_seconds = 0;
  std::optional<double> deadline;
};

/// A machine needs more than the budget: for the kernel, and for the files' pages on their way through.
[[nodiscard]] uint64_t ram_for(uint64_t budget_bytes);

/// Fills in what follows from `needs` and the machine's memory, cores and price.
void place(const Needs& needs, RankedMachine& machine);

/// Reads any table. Throws an Error that names the file and row if it is no list of machines.
[[nodiscard]] std::vector<RankedMachine> read_machines(Job& job, const std::string& location);
/// By fit, then interconnect, then cost.
void rank_machines(const Needs& needs, std::vector<RankedMachine>& machines);

}  // namespace headrace
