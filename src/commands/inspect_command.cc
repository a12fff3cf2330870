#include "commands/make_command.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_inspect_options(OptionList& list, InspectOptions& options) {
  add_model_argument(list, options.model);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command inspect_command() {
  return make_command({.name = "inspect",
                       .summary = "Show what a model is, what it was trained on, and which columns matter",
                       .example = "headrace inspect model.hrm"},
                      add_inspect_options, inspect);
}

}  // namespace headrace
