#include "commands/make_command.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_export_options(OptionList& list, ExportOptions& options) {
  add_model_argument(list, options.model);
  list.choice("format", {"onnx", "xgboost"}, options.format, "XGBoost's is for trees: JSON, or UBJSON for a .ubj file");
  list.path("output", "FILE", options.output, "Where to write it");
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

Command export_command() {
  return make_command({.name = "export",
                       .summary = "Write a model as ONNX, or trees in XGBoost's format",
                       .example = "headrace export model.hrm --format onnx -o model.onnx"},
                      add_export_options, export_model);
}

}  // namespace headrace
