#include "train/learner_settings.h"

#include "base/text.h"
#include "kernels/onednn.h"
#include "runtime/errors.h"
#include "train/parameters.h"

namespace headrace {
namespace {

using Values = std::map<std::string, std::string>;

constexpr size_t kMaxCandidates = 64;

std::vector<Values> combinations(const Values& params) {
  std::vector<Values> all(1);
  for (const auto& [name, text] : params) {
    std::vector<Values> longer;
    for (const Values& values : all) {
      for (const std::string& value : split(text, name == "hidden" ? '/' : ','))
        longer.emplace_back(values)[name] = trim(value);
    }
    all = std::move(longer);
    if (all.size() > kMaxCandidates)
      throw bad_option(formatted("--param lists more than {} combinations", kMaxCandidates), "Give fewer values.");
  }
  return all;
}

TreeOptions tree_options(Parameters& parameters) {
  TreeOptions options;
  if (const auto rounds = parameters.integer("rounds", 1, 100'000)) options.rounds = *rounds;
  options.depth = parameters.integer("depth", 1, 20).value_or(options.depth);
  options.bins = parameters.integer("bins", 2, 4096).value_or(options.bins);
  options.rate = parameters.number("rate", 1e-4, 1);
  options.l1 = parameters.number("l1", 0, 1e9).value_or(options.l1);
  options.l2 = parameters.number("l2", 0, 1e9).value_or(options.l2);
  options.min_child_weight = parameters.number("min_child_weight", 0, 1e9).value_or(options.min_child_weight);
  options.row_share = parameters.number("subsample", 0.01, 1).value_or(options.row_share);
  options.column_share = parameters.number("colsample", 0.01, 1).value_or(options.column_share);
  return options;
}

MlpOptions mlp_options(Parameters& parameters, const Model* start) {
  MlpOptions options;
  if (start != nullptr) options.sizes = start->learned.sizes;
  options.sizes[0] = parameters.integer("embedding", 1, 256).value_or(options.sizes[0]);
  if (std::optional<std::string> hidden = parameters.text("hidden")) {
    std::ranges::replace(*hidden, 'x', ',');
    options.sizes.resize(1);
    for (const std::string& width : split(*hidden, ','))
      options.sizes.push_back(parse_bounded("--param hidden", std::string(trim(width)), 1, kMaxLayerWidth, true));
    if (options.sizes.size() > kMaxLayers)
      throw bad_option("--param hidden has too many layers", formatted("Give at most {}.", kMaxLayers - 1));
  }
  if (const auto batch = parameters.integer("batch", 1, 65536)) options.batch = *batch;
  options.rate = parameters.number("rate", 1e-6, 1e12).value_or(options.rate);
  options.l2 = parameters.number("l2", 0, 1e6);
  const std::optional<size_t> precision = parameters.choice("precision", {"fp32", "bf16", "fp16"});
  if (precision) options.precision = options.gpu_precision = static_cast<Precision>(*precision);
  if (!precision && has_native_bf16()) options.precision = Precision::kBf16;
  options.multipliers = onednn_multipliers(options.precision);
  return options;
}

Candidate read_candidate(const Values& values, const Model* start, LearnerSettings& settings) {
  Parameters parameters(values);
  Candidate candidate{values};
  std::vector<uint32_t> sizes;
  switch (settings.kind) {
    case ModelKind::kLinear:
      candidate.options = LinearOptions{parameters.number("l1", 0, 1e6), parameters.number("l2", 0, 1e6),
                                        parameters.number("rate", 1e-6, 1e3).value_or(1)};
      break;
    case ModelKind::kTrees: candidate.options = tree_options(parameters); break;
    case ModelKind::kMlp: sizes = candidate.options.emplace<MlpOptions>(mlp_options(parameters, start)).sizes; break;
    case ModelKind::kKmeans:
      sizes.push_back(
          parameters.integer("k", 1, kMaxClusters).value_or(start != nullptr ? start->learned.sizes[0] : 8));
      candidate.options = KmeansOptions{sizes[0]};
      break;
    case ModelKind::kPca:
      const std::optional<size_t> method = parameters.choice("method", {"exact", "randomised", "randomized"});
      candidate.options = PcaOptions{static_cast<size_t>(parameters.integer("components", 1, 32768).value_or(0)),
                                     method ? std::optional(method != 0) : std::nullopt};
      break;
  }
  if (needs_target(settings.kind)) {
    const int usual = settings.kind == ModelKind::kLinear ? 22 : settings.kind == ModelKind::kMlp ? 20 : 9;
    settings.transforms.hashed_slots =
        uint64_t{1} << parameters.integer("bits", 8, settings.kind == ModelKind::kTrees ? 14 : 30).value_or(usual);
  }
  parameters.check_all_used(std::string(kind_name(settings.kind)));
  if (start != nullptr && (sizes != start->learned.sizes || values.contains("bits")))
    throw bad_option("--init keeps the model's sizes, and --param asks for others",
                     "Leave out k, hidden, embedding and bits, or train a new model.");
  return candidate;
}

ThresholdGoal read_threshold(const std::string& text) {
  using Kind = ThresholdGoal::Kind;
  static const std::map<std::string, Kind> kKinds{
      {"", Kind::kGiven}, {"precision=", Kind::kPrecision}, {"recall=", Kind::kRecall}, {"top=", Kind::kTop}};
  if (lower(text) == "f1") return {Kind::kF1};
  const size_t start = text.find('=') + 1;
  const auto kind = kKinds.find(lower(text.substr(0, start)));
  if (kind == kKinds.end())
    throw bad_option(formatted("--threshold: {} is not allowed", quote(text)),
                     "Give 0.1, precision=0.9, recall=0.8, top=1% or f1.");
  const bool is_percent = text.ends_with('%');
  const double unit = is_percent ? 100 : 1;
  return {kind->second,
          parse_bounded("--threshold", text.substr(start, text.size() - start - (is_percent ? 1 : 0)), 0, unit, false) /
              unit};
}

ModelKind read_kind(const TrainOptions& options, const Model* start) {
  const auto found = std::ranges::find(kModelKindNames, options.model);
  if (found == kModelKindNames.end())
    throw bad_option(formatted("there is no model {}", quote(options.model)),
                     "Give linear, trees, mlp, kmeans or pca.");
  const auto kind = static_cast<ModelKind>(found - kModelKindNames.begin());
  if (start == nullptr) return kind;
  if (start->learned.kind == ModelKind::kPca)
    throw bad_option("--init cannot continue a PCA model",
                     "Train it again on all files. Only the new ones are decoded.");
  if (kind != ModelKind::kLinear && kind != start->learned.kind)
    throw bad_option(formatted("--init: that model is {}, not {}", kind_name(start->learned.kind), options.model),
                     "Leave out --model.");
  return start->learned.kind;
}

}  // namespace

LearnerSettings read_settings(const TrainOptions& options, const Model* start) {
  LearnerSettings settings{.kind = read_kind(options, start)};
  const auto refuse = [&](bool is_given, const char* option, const std::string& reason) {
    if (is_given)
      throw bad_option(formatted("{} does not apply: {}", option, reason), formatted("Leave out {}.", option));
  };
  if (!needs_target(settings.kind)) {
    const std::string reason = formatted("{} has no target", kind_name(settings.kind));
    if (!options.target.empty())
      throw bad_option("--target does not apply: " + reason,
                       formatted("To leave that column out, pass --drop {}.", printable(options.target)));
    refuse(options.task || options.positive, options.task ? "--task" : "--positive", reason);
    refuse(!options.classes.empty(), "--classes", reason);
    refuse(options.stratify, "--stratify", reason);
    refuse(options.balance != Balance::kNone, "--balance", reason);
    refuse(!options.threshold.empty(), "--threshold", reason);
    refuse(!options.crosses.empty(), "--cross", reason);
  }
  refuse(settings.kind == ModelKind::kTrees && !options.crosses.empty(), "--cross", "trees find such pairs themselves");
  refuse(start != nullptr && !options.crosses.empty() && start->transforms.crosses.empty(), "--cross",
         "--init keeps the model's features");
  for (const Values& values : combinations(options.params))
    settings.candidates.push_back(read_candidate(values, start, settings));
  for (Candidate& candidate : settings.candidates) {
    if (auto* trees = std::get_if<TreeOptions>(&candidate.options))
      trees->wants_gpu = options.run.device == DeviceChoice::kCuda;
  }
  if (settings.candidates.size() > 1 && !needs_target(settings.kind))
    throw bad_option("without a target, there is no score to choose among values of --param",
                     "Train once for each, and compare the results.");
  if (options.params.contains("bits") && options.params.at("bits").find(',') != std::string::npos)
    throw bad_option("--param bits changes the features, so one scan cannot compare its values",
                     "Train once for each.");
  settings.transforms.crosses = options.crosses;
  settings.transforms.style = !needs_target(settings.kind)         ? FeatureStyle::kNumbers
                              : settings.kind == ModelKind::kTrees ? FeatureStyle::kForTrees
                                                                   : FeatureStyle::kScaled;
  settings.transforms.shares_slots_among_outputs =
      settings.kind == ModelKind::kLinear && !options.params.contains("bits");
  if (!options.threshold.empty()) settings.threshold = read_threshold(options.threshold);
  return settings;
}

}  // namespace headrace
