#include "base/text.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "job/model_store.h"
#include "job/side_files.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

void add_inspect_options(OptionList& list, InspectOptions& options) {
  add_model_argument(list, options.model);
  list.flag("coefficients", options.coefficients, "List a linear model's coefficients, in the columns' own units");
  list.texts("effect", "COL", options.effects, "Show how the mean prediction changes with this column");
  add_report(list, options.report);
  add_resources(list, options.run);
  add_unused_seed(list);
}

std::string describe(const NumberFeature& feature, FeatureStyle style) {
  const NumberScale& scale = feature.scale;
  if (style == FeatureStyle::kRaw) return "as it is";
  if (scale.low == scale.high) return "only whether it is missing";
  const double mean = scale.origin + scale.shift / scale.unit;
  std::string text = formatted("standardised (mean {:.6g}, deviation {:.6g})", mean, 1 / scale.unit);
  if (style == FeatureStyle::kScaled) {
    text += formatted(", clipped to [{:.4g}, {:.4g}]", scale.origin + scale.low / scale.unit,
                      scale.origin + scale.high / scale.unit);
  }
  if (feature.is_log_scaled()) text += ", with its logarithm";
  if (feature.flags_missing) text += ", with a missing flag";
  return text;
}

std::vector<FeatureReport> describe_features(const Model& model) {
  // An ensemble is described by the features of its first section.
  const FeatureStyle style = model.sections.empty() ? model.type().features : model.sections[0].style;
  const Transforms transforms =
      model.sections.empty() ? model.transforms : SectionView(model.transforms, model.sections, style).transforms();
  std::vector<FeatureReport> features;
  const std::map<std::string, double> importance(model.record.importance.begin(), model.record.importance.end());
  for (const Column& input : transforms.inputs)
    features.push_back({input.name, std::string(type_name(input.type)), "",
                        importance.contains(input.name) ? std::optional(importance.at(input.name)) : std::nullopt});
  for (const NumberFeature& feature : transforms.numbers) {
    features[feature.input].transform = describe(feature, style);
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
    if (is_calendar(feature.part)) {
      text += std::array{"", "month", "weekday", "hour"}.at(static_cast<size_t>(feature.part));
    } else {
      text += slots(feature, feature.part == CellPart::kCode ? "known code" : "known value");
    }
  }
  for (const auto& [input, rule] : transforms.rules) {
    for (const double value : rule.stand_ins)
      features[input].transform += formatted("; {} kept apart", spell_number(transforms.inputs[input].type, value));
  }
  for (const SparseFeature& feature : transforms.sparse)
    features[feature.input].transform = slots(feature, "known name");
  for (FeatureReport& feature : features) {
    if (feature.name == model.target.exposure) feature.transform = "the exposure, which multiplies the rate";
    const auto direction = model.monotone.find(feature.name);
    if (direction != model.monotone.end())
      feature.transform += direction->second > 0 ? "; only rising" : "; only falling";
  }
  std::ranges::stable_sort(features, std::greater(), &FeatureReport::importance);
  return features;
}

ColumnEffect effect_of(const Model& model, const std::string& name) {
  const Column& column = model.transforms.inputs[require_column(model.transforms.inputs, name, "[--effect]"_msg)];
  const std::vector<ColumnEffect>& effects = model.record.effects;
  const auto found = std::ranges::find(effects, column.name, &ColumnEffect::column);
  if (found != effects.end()) return *found;
  const auto reason = [&] {
    if (!model.target.is_supervised()) return "this model has no target";
    if (column.name == model.target.exposure) return "it is the exposure, which only multiplies the rate";
    if (kind_of(column.type) == CellKind::kSparse) return "it has several values in each row";
    if (effects.empty() && kind_of(column.type) == CellKind::kNumber) return "an earlier headrace trained this model";
    return "training measured none, since it has too many values or is among the least important of very many columns";
  };
  throw Error(ErrorKind::kUsage, "no_effect",
              formatted("[--effect]: {} has no effect to show: {}"_msg, quote(column.name), reason()),
              model.target.is_supervised()
                  ? "[`headrace predict --explain`] gives the columns' contributions to each row."_msg
                  : "Leave out [--effect]."_msg);
}

InspectResult run_inspect(const InspectOptions& options, const Observer& observer) {
  JobFiles files{.inputs = {options.model}};
  files.writes_report(options.report);
  Job job(options.run, observer, files, /*uses_cache=*/false);
  check_report(job.context, options.report);
  const LoadedModel loaded = load_model(job, options.model);
  const Model& model = *loaded.model;
  const TrainingRecord& record = model.record;
  InspectResult result{.target = model.target_report(),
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
                       .scores = record.scores(),
                       .measured_effects = record.effects,
                       .history = record.history,
                       .updates_since_scores = record.updates_since_scores};
  if (options.coefficients) result.coefficients = model.coefficients();
  for (const std::string& name : options.effects) result.effects.push_back(effect_of(model, name));
  result.run = job.report();
  save_report(job.context, options.report, [&] { return to_page(to_html(result)); });
  return result;
}

}  // namespace

InspectResult inspect(const InspectOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_inspect(options, observer); });
}

Command inspect_command() {
  return make_command({.name = "inspect",
                       .summary = "Show what a model is, what it was trained on, and which columns matter",
                       .example = "headrace inspect model.hrm"},
                      add_inspect_options, inspect);
}

}  // namespace headrace
