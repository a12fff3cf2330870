#include "commands/make_command.h"
#include "commands/train.h"
#include "headrace/planning.h"

namespace headrace {
namespace {

void add_plan_options(OptionList& list, PlanOptions& options) {
  list.duration("deadline", options.deadline, "How long the job may take, such as 2h", 0.001);
  list.path("machines", "FILE", options.machines,
            "A table of machines to rank: name, memory, and any of cores, gpu_memory, interconnect and price");
  add_train_options(list, options);
}

}  // namespace

Command plan_command() {
  return make_command({.name = "plan",
                       .summary = "Estimate what training would take, from a sample, and where it would fit",
                       .example = "headrace plan 'clicks/*.parquet' --target label --memory 2GiB --deadline 1h"},
                      add_plan_options, plan, to_text);
}

}  // namespace headrace
