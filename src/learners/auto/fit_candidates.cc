#include "learners/auto/fit_candidates.h"
#include <algorithm>
#include <utility>
#include "base/text.h"
#include "learners/auto/auto_model.h"
#include "learners/auto/blend.h"
#include "train/measure_errors.h"

namespace headrace {
namespace {

/// A blend is chosen on at most this many rows, and on at most this many margins of each candidate.
constexpr uint64_t kMaxBlendRows = 1U << 16;
constexpr uint64_t kMaxBlendMargins = 1U << 19;
/// What `SharedRows` takes for each margin and row, while it matches the rows.
constexpr uint64_t kMatchingBytes = 64;

/// One fit of one candidate.
struct CandidateFit {
  std::unique_ptr<Model> model;  ///< It is null if training diverged, or if only its errors are needed.
  MeasuredRows measured;
  double own_loss = NAN;  ///< See `Trainer::validation_loss`.
  bool has_diverged = false;
  LearningCurve curve;
  Reservation memory;
};

/// The weight and the validation loss of each of the plan's members.
struct Blend {
  std::vector<double> weights;
  std::vector<double> losses;
  double loss = NAN;
  uint64_t rows = 0;
  MeasuredRows measured;
};

class CandidateFitter {
 public:
  CandidateFitter(Executor& executor, const EnsemblePlan& plan, const TrainSpec& spec, const ModelSpec& model_spec,
                  CheckpointPlan checkpoints)
      : executor_(executor),
        context_(executor.context()),
        plan_(plan),
        spec_(spec),
        model_spec_(model_spec),
        checkpoints_(std::move(checkpoints)),
        checkpointer_(context_, checkpoints_) {
    checkpoints_.finished_work = [this] { return save_fits(); };
  }

  FittedModel run() {
    checkpointer_.resume_finished_work([&](const Parts& parts) { load_fits(parts); });
    check_budget();
    const bool saves_at_end = std::exchange(checkpoints_.saves_at_end, false);
    while (fits_.size() < planned_fits())
      add_fit(fits_.size() % plan_.members.size(), static_cast<uint32_t>(fits_.size() / plan_.members.size()));
    use_validation_part(0);
    Blend blend = context_.timed("learn", [&] { return choose_blend(); });
    const size_t heaviest = std::ranges::max_element(blend.weights) - blend.weights.begin();
    const bool is_sole = blend.weights[heaviest] == 1 && plan_.members[heaviest].is_averaged;
    if (plan_.doubles_sole_model && is_sole && fits_.size() == planned_fits()) add_fit(heaviest, 0);
    if (saves_at_end) checkpointer_.save({}, {});
    std::ignore = executor_.plan_replicas(*spec_.learner);
    return assemble(std::move(blend), heaviest);
  }

 private:
  [[nodiscard]] size_t planned_fits() const { return plan_.repeats * plan_.members.size(); }

  /// Refuses a budget that is too small for a later member, before any time is spent on the first.
  void check_budget() const {
    for (const MemberPlan& member : plan_.members) {
      // The other estimates allow for more than such a trainer may take.
      if (member.learner->capabilities.keeps_rows || !executor_.can_sort_rows()) continue;
      const ModelSpec model_spec = member_model_spec(model_spec_, member.learner->model.features);
      const TrainSpec spec = member_train_spec(spec_, member, model_spec);
      const TrainerMemory parts = member.learner->memory(spec.problem);
      const uint64_t bytes = Scan::bytes(executor_.dataset(), spec.problem.shape) + parts.total() - parts.activations;
      std::ignore = context_.budget().reserve(bytes, "one of the candidates");
    }
  }

  void add_fit(size_t member, uint32_t repeat) {
    use_validation_part(repeat);
    keep(fit_member(plan_.members[member], repeat));
    checkpoints_.resume = false;
    if (checkpointer_.is_due()) checkpointer_.save({}, {});
  }

  void use_validation_part(uint32_t part) {
    SplitRule rule = executor_.dataset().rule();
    if (std::exchange(rule.validation_part, part) != part) executor_.dataset().resplit(rule);
  }

  [[nodiscard]] uint64_t rows_to_measure() const {
    const bool is_small_update = spec_.start != nullptr && spec_.problem.rows.of(Side::kValidation) < kMinRowsOfUpdate;
    if (is_small_update || spec_.problem.target.task == Task::kRanking || fits_.size() == planned_fits()) return 0;
    return std::min(kMaxBlendRows, kMaxBlendMargins / spec_.problem.target.outputs());
  }

  CandidateFit fit_member(const MemberPlan& member, uint32_t repeat) {
    const ModelSpec model_spec = member_model_spec(model_spec_, member.learner->model.features);
    TrainSpec spec = member_train_spec(spec_, member, model_spec);
    Problem& problem = spec.problem;
    problem.rows = executor_.dataset().totals().rows;
    problem.seed = combine(problem.seed, fits_.size());
    problem.replicas = executor_.plan_replicas(*member.learner);
    const bool can_measure = problem.rows.of(Side::kValidation) > 0 && problem.rows.of(Side::kFit) > 0;
    problem.measured_rows = can_measure ? rows_to_measure() : 0;
    CandidateFit result;
    try {
      with_device_for(executor_, {&spec, 1}, [&] {
        FittedModel fitted = fit(executor_, spec, model_spec, checkpoints_);
        if (problem.measured_rows > 0 && fitted.measured.records.empty())
          fitted.measured = errors_of_second_fit(executor_, spec, *fitted.model);
        result = {.model = std::move(fitted.model),
                  .measured = std::move(fitted.measured),
                  .own_loss = fitted.validation_loss,
                  .curve = std::move(fitted.curve)};
      });
    } catch (const Error& error) {
      if (error.code() != "diverged" || member.start != nullptr) throw;
      result.has_diverged = true;
    }
    if (repeat > 0 && !member.is_averaged) result.model.reset();
    return result;
  }

  void keep(CandidateFit result) {
    result.memory = context_.budget().reserve(
        (result.model ? result.model->bytes() : 0) + result.measured.records.size() * sizeof(float), "the model");
    fits_.push_back(std::move(result));
  }

  [[nodiscard]] static std::string fit_prefix(size_t index) { return formatted("fit {}/", index); }

  [[nodiscard]] Parts save_fits() const {
    Parts parts;
    parts.add_value("count", uint64_t{fits_.size()});
    for (size_t f = 0; f < fits_.size(); ++f) {
      const CandidateFit& done = fits_[f];
      Parts own = done.model ? save_member(*done.model) : Parts();
      own.add_value("measured_rows", done.measured);
      own.add_value("own_loss", done.own_loss);
      own.add_value("has_diverged", done.has_diverged);
      parts.add_nested(fit_prefix(f), std::move(own));
    }
    return parts;
  }

  void load_fits(const Parts& parts) {
    const auto count = parts.value<uint64_t>("count");
    expect_intact(count <= planned_fits() + 1, "it holds another plan's models");
    while (fits_.size() < count) {
      const Parts own = parts.nested(fit_prefix(fits_.size()));
      keep({.model = own.contains("learner") ? load_member(model_spec_, own) : nullptr,
            .measured = own.value<MeasuredRows>("measured_rows"),
            .own_loss = own.value<double>("own_loss"),
            .has_diverged = own.value<bool>("has_diverged")});
    }
  }

  [[nodiscard]] CandidateFit& fit_of(size_t member, size_t repeat) {
    return fits_[repeat * plan_.members.size() + member];
  }

  /// Turns a mean loss into the score that users know it by.
  [[nodiscard]] double shown(double loss) const {
    const Loss& function = *model_spec_.loss;
    return function.metric_value(loss * function.unit(model_spec_.target));
  }

  [[nodiscard]] std::vector<double> weights_for(const SharedRows& rows) const {
    const bool are_classes = has_classes(model_spec_.target.task);
    const auto* start = dynamic_cast<const AutoModel*>(spec_.start);
    if (start == nullptr) return choose_weights(rows, are_classes, evidence_in(rows.rows()));
    std::vector<double> earlier;
    for (const AutoModel::Member& member : start->members()) earlier.push_back(member.weight);
    return revise_weights(rows, are_classes, evidence_in(rows.rows()), earlier);
  }

  Blend choose_blend() {
    std::vector<size_t> sound;
    for (size_t m = 0; m < plan_.members.size(); ++m) {
      bool has_diverged = false;
      for (size_t repeat = 0; repeat < plan_.repeats; ++repeat) has_diverged |= fit_of(m, repeat).has_diverged;
      if (!has_diverged) sound.push_back(m);
    }
    if (sound.empty()) throw diverged();

    const Target& target = model_spec_.target;
    uint64_t measured_bytes = 0;
    for (const CandidateFit& done : fits_) measured_bytes += done.measured.records.size() * sizeof(float);
    const uint64_t measured_rows = measured_bytes / sizeof(float) / (MeasuredRows::kFirstMargin + target.outputs());
    const Reservation memory =
        context_.budget().reserve(2 * measured_bytes + measured_rows * kMatchingBytes, "blending");
    SharedRows rows(*model_spec_.loss, target.outputs(), sound.size());
    for (size_t repeat = 0; repeat < plan_.repeats; ++repeat) {
      std::vector<const MeasuredRows*> measured;
      for (const size_t m : sound) measured.push_back(&fit_of(m, repeat).measured);
      rows.add(measured);
    }
    const std::vector<double> chosen = weights_for(rows);

    Blend blend{.weights = std::vector<double>(plan_.members.size()),
                .losses = std::vector<double>(plan_.members.size(), NAN),
                .loss = rows.rows() > 0 ? shown(rows.loss(chosen)) : NAN,
                .rows = rows.rows(),
                .measured = rows.sample(chosen, MeasuredRows::kIntervalRows)};
    blend.measured.are_like_other_rows = plan_.repeats == 1 && spec_.start == nullptr;
    for (size_t c = 0; c < sound.size(); ++c) {
      const CandidateFit& first = fit_of(sound[c], 0);
      blend.weights[sound[c]] = chosen[c];
      blend.losses[sound[c]] = shown(rows.rows() > 0 || spec_.start != nullptr ? rows.loss_of(c) : first.own_loss);
      if (chosen[c] > 0) blend.measured.are_like_other_rows &= first.measured.are_like_other_rows;
    }
    return blend;
  }

  /// Returns how many independent rows the validation rows are worth.
  [[nodiscard]] double evidence_in(size_t rows) const {
    // The rows of one period, key or update go wrong together.
    constexpr size_t kMaxDependentRows = 1000;
    const SplitCuts& cuts = executor_.dataset().rule().cuts;
    const bool are_dependent = std::isfinite(cuts.validation_from) || !cuts.key.empty() || spec_.start != nullptr;
    return static_cast<double>(are_dependent ? std::min(rows, kMaxDependentRows) : rows);
  }

  /// Makes the model from the members that have a weight, and keeps only the features that they read.
  FittedModel assemble(Blend blend, size_t heaviest) {
    FittedModel fitted{
        .passes = fits_.size(),
        .curve = std::move(fit_of(heaviest, 0).curve),
        .measured = std::move(blend.measured),
        .ensemble = {
            .validation_loss = blend.loss, .validation_rows = blend.rows, .measure = loss_measure(model_spec_)}};
    if (spec_.problem.target.shares != model_spec_.target.shares) fitted.ensemble.measure += ", balanced";
    std::vector<AutoModel::Member> members;
    for (size_t m = 0; m < plan_.members.size(); ++m) {
      std::vector<std::unique_ptr<Model>> models;
      for (size_t f = 0; f < fits_.size() && blend.weights[m] > 0; ++f) {
        const size_t member = f < planned_fits() ? f % plan_.members.size() : heaviest;
        if (member == m && fits_[f].model) models.push_back(std::move(fits_[f].model));
      }
      const auto count = static_cast<uint32_t>(models.size());
      fitted.ensemble.candidates.push_back(
          {plan_.members[m].learner->name(), plan_.members[m].params, blend.losses[m], blend.weights[m], count});
      for (std::unique_ptr<Model>& model : models)
        members.push_back({static_cast<float>(blend.weights[m] / count), std::move(model)});
    }
    std::ranges::stable_sort(members, std::greater(), &AutoModel::Member::weight);

    ModelSpec spec = model_spec_;
    spec.transforms = {};
    spec.sections.clear();
    for (const FeatureSection& section : model_spec_.sections) {
      const auto reads_it = [&](const AutoModel::Member& member) {
        return member.model->type().features == section.style;
      };
      const auto reader = std::ranges::find_if(members, reads_it);
      if (reader != members.end())
        append_section(section.style, reader->model->transforms, spec.transforms, spec.sections);
    }
    fitted.model = std::make_unique<AutoModel>(std::move(spec), std::move(members));
    return fitted;
  }

  Executor& executor_;
  Context& context_;
  const EnsemblePlan& plan_;
  const TrainSpec& spec_;
  const ModelSpec& model_spec_;
  CheckpointPlan checkpoints_;
  Checkpointer checkpointer_;
  std::vector<CandidateFit> fits_;  ///< All members' fits of the first repeat, then those of the second, and so on. A
                                    ///< sole model's second fit is last.
};

}  // namespace

FittedModel fit_candidates(Executor& executor, const EnsemblePlan& plan, const TrainSpec& spec,
                           const ModelSpec& model_spec, const CheckpointPlan& checkpoints) {
  return CandidateFitter(executor, plan, spec, model_spec, checkpoints).run();
}

}  // namespace headrace
