#include "learners/auto/auto_model.h"
#include <algorithm>
#include "base/text.h"
#include "learners/auto/auto_learner.h"
#include "train/ensemble.h"

namespace headrace {
namespace {

std::string member_prefix(size_t index) { return formatted("member {}/", index); }

/// Adds up what the members' scorers, or their explainers, write.
template <class Worker>
class WeightedSum {
 public:
  WeightedSum(const AutoModel& model, std::unique_ptr<Worker> (Model::*make_worker)() const) {
    for (const AutoModel::Member& member : model.members())
      terms_.push_back({member.weight, model.section_of(member), (*member.model.*make_worker)()});
  }

  /// Calls `write(worker, rows, outputs)` for each member, and adds its outputs to `sums`.
  void add_to(const Features& rows, const Outputs& sums, const auto& write) {
    for (const Term& term : terms_) {
      cells_.assign(sums.count * rows.rows, 0);
      const Outputs own{cells_.data(), rows.rows, sums.count};
      write(*term.worker, term.section.of(rows), own);
      for (size_t k = 0; k < sums.count; ++k) {
        for (size_t r = 0; r < rows.rows; ++r) sums[k][r] += term.weight * own[k][r];
      }
    }
  }

 private:
  struct Term {
    float weight;
    SectionView section;
    std::unique_ptr<Worker> worker;
  };

  std::vector<Term> terms_;
  std::vector<float> cells_;
};

class AutoScorer final : public Scorer {
 public:
  explicit AutoScorer(const AutoModel& model) : sum_(model, &Model::make_scorer) {}

  void score(const Features& rows, const Outputs& margins) override {
    sum_.add_to(rows, margins, [](Scorer& scorer, const Features& own, const Outputs& out) { scorer.score(own, out); });
  }

 private:
  WeightedSum<Scorer> sum_;
};

class AutoExplainer final : public Explainer {
 public:
  explicit AutoExplainer(const AutoModel& model) : sum_(model, &Model::make_explainer) {}

  void explain(const Features& rows, size_t output, const Outputs& contributions) override {
    sum_.add_to(rows, contributions, [&](Explainer& explainer, const Features& own, const Outputs& out) {
      explainer.explain(own, output, out);
    });
  }

 private:
  WeightedSum<Explainer> sum_;
};

}  // namespace

Parts save_member(const Model& member) {
  Parts parts;
  parts.add_value("learner", member.type().name);
  member.save(parts);
  return parts;
}

std::unique_ptr<Model> load_member(const ModelSpec& ensemble, const Parts& parts) {
  const Learner* learner = find_learner(parts.value<std::string>("learner"));
  if (learner == nullptr) throw NewerPart("a newer headrace wrote one of its models");
  check_parameter_shapes(learner->model.needs_target() && learner->ensemble() == nullptr);
  ModelSpec spec = member_model_spec(ensemble, learner->model.features);
  check_parameter_shapes(spec.transforms.has_style(learner->model.features));
  return learner->model.load(std::move(spec), parts);
}

AutoModel::AutoModel(ModelSpec spec, std::vector<Member> members)
    : Model(auto_learner().model, std::move(spec)), members_(std::move(members)) {}

std::unique_ptr<Model> AutoModel::load(ModelSpec spec, const Parts& parts) {
  const bool has_state = parts.contains(kOptimizerStatePart);
  ArchiveReader states(has_state ? parts.at(kOptimizerStatePart).bytes : ByteView());
  std::vector<Member> members;
  for (const float weight : parts.value<std::vector<float>>("members")) {
    Parts own = parts.nested(member_prefix(members.size()));
    if (uint64_t size = 0; has_state) {
      states(size);
      own.add_view(kOptimizerStatePart, states.take(size));
    }
    check_parameter_shapes(weight > 0 && weight <= 1);
    members.push_back({weight, load_member(spec, own)});
  }
  check_parameter_shapes(!members.empty());
  return std::make_unique<AutoModel>(std::move(spec), std::move(members));
}

void AutoModel::save(Parts& parts) const {
  std::vector<float> weights;
  ArchiveWriter states;
  for (const Member& member : members_) {
    Parts own = save_member(*member.model);
    const ByteView state = own.contains(kOptimizerStatePart) ? own.at(kOptimizerStatePart).bytes : ByteView();
    states(uint64_t{state.size()});
    states.append(state);
    own.erase(kOptimizerStatePart);
    parts.add_nested(member_prefix(weights.size()), std::move(own));
    weights.push_back(member.weight);
  }
  parts.add_value("members", weights);
  parts.add_bytes(kOptimizerStatePart, states.take());
}

std::unique_ptr<Model> AutoModel::clone() const {
  std::vector<Member> copies;
  for (const Member& member : members_) copies.push_back({member.weight, member.model->clone()});
  return std::make_unique<AutoModel>(static_cast<const ModelSpec&>(*this), std::move(copies));
}

std::unique_ptr<Scorer> AutoModel::make_scorer() const { return std::make_unique<AutoScorer>(*this); }
std::unique_ptr<Explainer> AutoModel::make_explainer() const { return std::make_unique<AutoExplainer>(*this); }

uint64_t AutoModel::sum_of(uint64_t (Model::*size)() const) const {
  uint64_t total = 0;
  for (const Member& member : members_) total += (*member.model.*size)();
  return total;
}

uint64_t AutoModel::scorer_bytes() const {
  return sum_of(&Model::scorer_bytes) + outputs() * kMaxBlockRows * sizeof(float);
}

uint64_t AutoModel::explainer_bytes() const {
  return sum_of(&Model::explainer_bytes) + (transforms.inputs.size() + 1) * Explainer::kMaxRows * sizeof(float);
}

bool AutoModel::has_centred_contributions() const {
  return std::ranges::all_of(members_, [](const Member& member) { return member.model->has_centred_contributions(); });
}

std::string AutoModel::size_text() const {
  std::vector<std::string> kinds;
  for (const Member& member : members_) {
    if (std::ranges::count(kinds, member.model->type().name) == 0) kinds.push_back(member.model->type().name);
  }
  for (std::string& kind : kinds) {
    const auto is_of_kind = [&](const Member& member) { return member.model->type().name == kind; };
    double weight = 0;
    for (const Member& member : members_) weight += is_of_kind(member) ? member.weight : 0;
    const auto count = static_cast<uint64_t>(std::ranges::count_if(members_, is_of_kind));
    const std::string size =
        count > 1 ? plural(count, "model") : std::ranges::find_if(members_, is_of_kind)->model->size_text();
    kind = formatted("{:.0f}% {}: {}", 100 * weight, kind, size);
  }
  return join(kinds, "; ");
}

onnx::Tensor AutoModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  std::vector<onnx::Tensor> terms;
  for (const Member& member : members_) {
    const SectionView section = section_of(member);
    const onnx::Tensor margins =
        member.model->add_to_onnx(graph, {section.dense_of(features.dense), section.tables_of(features.slots)});
    terms.push_back(graph.node("Mul", {margins, graph.floats({&member.weight, 1}, {})}));
  }
  return graph.node("Sum", terms);
}

Exported AutoModel::to_xgboost(Context& /*context*/, bool /*as_text*/) const {
  throw Error(ErrorKind::kUsage, "cannot_export", "XGBoost's format holds only trees, and this model is a blend",
              "Pass [--format onnx], or train with [--model trees --param plain=true]."_msg);
}

void AutoModel::shift_margins(std::span<const float> shifts) {
  for (const Member& member : members_) member.model->shift_margins(shifts);
}

bool AutoModel::can_grow() const {
  return std::ranges::all_of(members_, [](const Member& member) { return member.model->can_grow(); });
}

void AutoModel::grow_tables(const FeatureShape& /*old_shape*/, const std::vector<ParentSlots>& parents) {
  for (const Member& member : members_) {
    const SectionView section = section_of(member);
    const FeatureShape old_shape = std::exchange(member.model->transforms, section.transforms()).shape();
    if (!old_shape.tables.empty()) member.model->grow_tables(old_shape, section.tables_of(parents));
  }
}

}  // namespace headrace
