#include "commands/make_command.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_predict_options(OptionList& list, PredictOptions& options) {
  add_model_argument(list, options.model);
  add_data_argument(list, options.data);
  add_table_output(list, options.output, options.raw_csv);
  list.names("keep", options.keep, "Input columns to copy to the output");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL column for every class");
  add_allow_unknown(list, options.allow_unknown);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command predict_command() {
  return make_command({.name = "predict",
                       .summary = "Write a prediction for each row",
                       .example = "headrace predict model.hrm new.csv --keep id -o scores.csv",
                       .runs_on_cluster = true},
                      add_predict_options, predict);
}

}  // namespace headrace
