#include "base/text.h"
#include "export/onnx_export.h"
#include "headrace/engine.h"
#include "io/output/destination.h"
#include "job/model_store.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

std::string describe(const NumberFeature& feature, FeatureStyle style) {
  const NumberScale& scale = feature.scale;
  if (style == FeatureStyle::kRaw) return "as it is; missing is the lowest value";
  if (scale.low == scale.high) return "only whether it is missing";
  const double mean = scale.origin + scale.shift / scale.unit;
  return formatted(
      "standardised (mean {:.6g}, deviation {:.6g}){}{}{}", mean, 1 / scale.unit,
      style == FeatureStyle::kScaled ? formatted(", clipped to [{:.4g}, {:.4g}]", scale.origin + scale.low / scale.unit,
                                                 scale.origin + scale.high / scale.unit)
                                     : "",
      feature.is_log_scaled() ? ", with its logarithm" : "", feature.flags_missing ? ", with a missing flag" : "");
}

std::vector<FeatureReport> describe_features(const Model& model) {
  const Transforms& transforms = model.transforms;
  std::vector<FeatureReport> features;
  const std::map<std::string, double> importance(model.record.importance.begin(), model.record.importance.end());
  for (const Column& input : transforms.inputs)
    features.push_back({input.name, std::string(type_name(input.type)), "",
                        importance.contains(input.name) ? std::optional(importance.at(input.name)) : std::nullopt});
  for (const NumberFeature& feature : transforms.numbers) {
    features[feature.input].transform = describe(feature, model.type().features);
    if (!model.target.is_supervised())
      features[feature.input].moments = {feature.scale.origin, 1.0 / feature.scale.unit};
  }
  const auto slots = [](const auto& feature, const char* noun) {
    return feature.vocabulary.empty() ? formatted("hashed into {}", plural(feature.slots, "slot"))
                                      : plural(feature.vocabulary.keys.size(), noun);
  };
  for (const CategoryFeature& feature : transforms.categories) {
    std::string& text = features[feature.input].transform;
    if (feature.part == CellPart::kStandIn) continue;
    text += text.empty() ? "" : "; ";
    text += is_calendar(feature.part) ? std::array{"", "month", "weekday", "hour"}.at(static_cast<size_t>(feature.part))
                                      : slots(feature, feature.part == CellPart::kCode ? "known code" : "known value");
  }
  for (const auto& [input, rule] : transforms.rules) {
    for (const double value : rule.stand_ins)
      features[input].transform += formatted("; {} kept apart", spell_number(transforms.inputs[input].type, value));
  }
  for (const SparseFeature& feature : transforms.sparse)
    features[feature.input].transform = slots(feature, "known name");
  std::ranges::stable_sort(features, std::greater(), &FeatureReport::importance);
  return features;
}

}  // namespace

InspectResult inspect(const InspectOptions& options, const Observer& observer) {
  return run_guarded([&] {
    Job job(options.run, observer, {.inputs = {options.model}}, /*uses_cache=*/false);
    const LoadedModel loaded = load_model(job, options.model);
    const Model& model = *loaded.model;
    const TrainingRecord& record = model.record;
    return InspectResult{.target = model.target_report(),
                         .model = model.report(display_name(options.model)),
                         .features = describe_features(model),
                         .crosses = model.transforms.crosses.size(),
                         .vectors = model.vectors(),
                         .options = record.options,
                         .query = model.query.text,
                         .rows = record.rows,
                         .files = record.files.size(),
                         .fingerprint = record.files.empty() ? "" : digest_of(record.files).hex(),
                         .updates = record.updates,
                         .scores = {.metrics = record.metrics, .baseline = record.baseline},
                         .run = job.report()};
  });
}

ExportResult export_model(const ExportOptions& options, const Observer& observer) {
  return run_guarded([&] {
    const bool is_onnx = options.format.empty() ? lower(options.output).ends_with(".onnx") : options.format == "onnx";
    if (options.output.empty() || options.output == "-" || (!is_onnx && options.format != "xgboost"))
      throw Error(ErrorKind::kUsage, "missing_option", "export needs a format and a file",
                  "Pass --format onnx -o model.onnx, or --format xgboost -o model.json.");
    Job job(options.run, observer, {.inputs = {options.model}, .outputs = {{"-o", options.output}}},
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

}  // namespace headrace
