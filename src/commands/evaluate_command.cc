#include "commands/make_command.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_evaluate_options(OptionList& list, EvaluateOptions& options) {
  add_model_argument(list, options.model);
  add_data_argument(list, options.data);
  list.text("by", "COL", options.by, "Also score the rows of each value of this column");
  add_allow_unknown(list, options.allow_unknown);
  add_report(list, options.report);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command evaluate_command() {
  return make_command({.name = "evaluate",
                       .summary = "Score a model on labelled rows",
                       .example = "headrace evaluate model.hrm march.parquet",
                       .runs_on_cluster = true},
                      add_evaluate_options, evaluate);
}

}  // namespace headrace
