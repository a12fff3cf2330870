#include "base/text.h"
#include "commands/make_command.h"
#include "export/onnx_export.h"
#include "headrace/engine.h"
#include "io/output/destination.h"
#include "job/model_store.h"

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

ExportResult export_model(const ExportOptions& options, const Observer& observer) {
  return run_guarded([&] {
    const bool is_onnx = options.format.empty() ? lower(options.output).ends_with(".onnx") : options.format == "onnx";
    if (options.output.empty() || options.output == "-" || (!is_onnx && options.format != "xgboost"))
      throw Error(ErrorKind::kUsage, "missing_option", "export needs a format and a file",
                  "Pass [--format onnx] [-o model.onnx], or [--format xgboost] [-o model.json]."_msg);
    Job job(options.run, observer, {.inputs = {options.model}, .outputs = {{"[-o]"_msg, options.output}}},
            /*uses_cache=*/false);
    const LoadedModel loaded = load_model(job, options.model);
    const Model& model = *loaded.model;
    const Reservation memory =
        job.context.budget().reserve((is_onnx ? 12 : 32) * model.export_bytes() + 8 * kMiB, "the export");
    const Exported exported =
        is_onnx ? to_onnx(model) : model.to_xgboost(job.context, !lower(options.output).ends_with(".ubj"));
    Destination destination(job.context, options.output);
    destination.append(exported.bytes);
    destination.commit();
    return ExportResult{model.report(display_name(options.model)),
                        is_onnx ? "onnx" : "xgboost",
                        display_name(options.output),
                        exported.inputs,
                        exported.outputs,
                        job.report()};
  });
}

Command export_command() {
  return make_command({.name = "export",
                       .summary = "Write a model as ONNX, or trees in XGBoost's format",
                       .example = "headrace export model.hrm --format onnx -o model.onnx"},
                      add_export_options, export_model);
}

}  // namespace headrace
