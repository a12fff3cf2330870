#include "commands/make_command.h"

namespace headrace {
namespace {

void add_batch_options(OptionList& list, BatchOptions& options) {
  add_data_argument(list, options.data);
  add_target(list, options);
  list.number<uint32_t>("batch-size", "N", options.batch_size, 1, 1U << 24, "Default: 4096");
  list.either("rows", {"train", "test"}, "test", options.test_rows, "Which side of the split. Default: train");
  list.number<uint32_t>("bits", "N", options.bits, 8, 30, "Hashed features share 2^N codes. Default: 20");
  add_seed(list, options.seed);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
}

}  // namespace

Command batches_command(BatchOptions& options) {
  Command command{.name = "batches",
                  .summary = "Shuffled and transformed batches",
                  .example = "headrace.batches('clicks/', target='label')",
                  .resources = &options.run};
  OptionList list;
  add_batch_options(list, options);
  command.adopt(list.take());
  return command;
}

}  // namespace headrace
