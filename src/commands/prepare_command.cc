#include "commands/make_command.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_prepare_options(OptionList& list, PrepareOptions& options) {
  add_data_argument(list, options.data);
  list.path("output", "DIR", options.output, "The folder for train.parquet and test.parquet");
  add_target(list, options);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command prepare_command() {
  return make_command({.name = "prepare",
                       .summary = "Write split and transformed rows as Parquet, for other trainers",
                       .example = "headrace prepare sales/ --target churned -o prepared/"},
                      add_prepare_options, prepare);
}

}  // namespace headrace
