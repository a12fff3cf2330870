#include "commands/make_command.h"
#include "headrace/planning.h"

namespace headrace {
namespace {

void add_doctor_options(OptionList& list, DoctorOptions& options) {
  list.path("profile", "FILE", options.profile, "Instead, give the verdict on what a job printed with --json");
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command doctor_command() {
  return make_command({.name = "doctor",
                       .summary = "Check this machine, its libraries and its GPUs, and say how to fix what is wrong",
                       .example = "headrace doctor"},
                      add_doctor_options, doctor, to_text);
}

}  // namespace headrace
