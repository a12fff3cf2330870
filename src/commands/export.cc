#include "base/text.h"
#include "commands/make_command.h"
#include "export/onnx_export.h"
#include "export/triton_config.h"
#include "headrace/engine.h"
#include "io/output/destination.h"
#include "job/model_store.h"
#include "runtime/output_folder.h"

namespace headrace {
namespace {

void add_export_options(OptionList& list, ExportOptions& options) {
  add_model_argument(list, options.model);
  list.choice(
      "format", {"onnx", "xgboost", "triton"}, options.format,
      "XGBoost's is for trees: JSON, or UBJSON for a .ubj file. Triton's is a model repository with ONNX in it");
  list.path("output", "PATH", options.output, "The file to write or, for Triton, the repository's folder");
  list.text("name", "NAME", options.name, "For Triton, the model's name. Default: that of its file");
  list.numbers<uint32_t>("gpus", options.gpus, 0, 1023,
                         "For Triton, the GPUs that each get an instance. Default: the CPU");
  add_resources(list, options.run);
  add_unused_seed(list);
}

std::string chosen_format(const ExportOptions& options) {
  std::string format = options.format.empty() && lower(options.output).ends_with(".onnx") ? "onnx" : options.format;
  if (options.output.empty() || options.output == "-" ||
      (format != "onnx" && format != "xgboost" && format != "triton")) {
    throw Error(
        ErrorKind::kUsage, "missing_option", "export needs a format and a file",
        "Pass [--format onnx] [-o model.onnx], [--format xgboost] [-o model.json], or [--format triton] [-o models/]."_msg);
  }
  if (format != "triton" && (!options.gpus.empty() || !options.name.empty()))
    throw bad_option("[--gpus] and [--name] are for Triton"_msg, "Pass [--format triton], or leave them out."_msg);
  return format;
}

/// The name is a folder's, and a part of Triton's URLs.
std::string triton_name(const ExportOptions& options) {
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '.'; };
  if (!options.name.empty()) {
    if (std::ranges::all_of(options.name, is_plain) && options.name[0] != '.') return options.name;
    throw bad_value("name", options.name, "Use letters, digits, dots, dashes and underscores, and start with no dot.");
  }
  if (options.run.in_memory.models.contains(options.model)) return "model";
  std::string name = Path(display_name(options.model)).stem();
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  return name.empty() || name[0] == '.' ? "model" : name;
}

/// Writes one model's folder, and leaves the repository's other models alone.
void write_repository(const ExportOptions& options, const std::string& folder, const Exported& exported) {
  std::error_code ignored;  // OutputFolder reports a folder that could not be made.
  if (!is_url(options.output)) std::filesystem::create_directory(options.output, ignored);
  OutputFolder files(folder);
  const Path config = Path(folder) / "config.pbtxt";
  if (stamp_of(config) && !is_unedited_triton_config(read_small_text(config))) {
    throw Error(ErrorKind::kUsage, "bad_output",
                formatted("[-o]: {} has been edited, and would be lost"_msg, display_name(config.string())),
                "Remove it or, to keep it, export only the model, with [--format onnx]."_msg);
  }
  files.add_text("config.pbtxt", triton_config(triton_name(options), exported, options.gpus));
  files.add_text("1/model.onnx", exported.bytes);
  files.commit();
}

uint64_t export_bytes(const Model& model, bool is_onnx) {
  constexpr uint64_t kCopiesOfSpellings = 32;
  return 8 * kMiB + (is_onnx ? 12 * model.export_bytes() + kCopiesOfSpellings * serialise(model.spellings).size()
                             : 32 * model.export_bytes());
}

ExportResult run_export(const ExportOptions& options, const Observer& observer) {
  const std::string format = chosen_format(options);
  const std::string output =
      format == "triton" ? (Path(options.output) / triton_name(options)).string() : options.output;
  Job job(options.run, observer, {.inputs = {options.model}, .outputs = {{"[-o]"_msg, output}}}, /*uses_cache=*/false);
  const LoadedModel loaded = load_model(job, options.model);
  const Model& model = *loaded.model;
  const bool is_onnx = format != "xgboost";
  const Reservation memory = job.context.budget().reserve(export_bytes(model, is_onnx), "the export");
  const Exported exported = is_onnx ? to_onnx(model) : model.to_xgboost(job.context, !lower(output).ends_with(".ubj"));
  if (format == "triton") {
    write_repository(options, output, exported);
  } else {
    Destination destination(job.context, output);
    destination.append(exported.bytes);
    destination.commit();
  }
  return {model.report(display_name(options.model)),
          format,
          display_name(output),
          exported.inputs,
          exported.outputs,
          job.report()};
}

}  // namespace

ExportResult export_model(const ExportOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_export(options, observer); });
}

Command export_command() {
  return make_command({.name = "export",
                       .summary = "Write a model as ONNX, as a model repository for Triton, or in XGBoost's format",
                       .example = "headrace export model.hrm --format onnx -o model.onnx"},
                      add_export_options, export_model);
}

}  // namespace headrace
