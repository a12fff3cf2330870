#include "learners/mlp/mlp_learner.h"

#include <memory>

#include "base/text.h"
#include "kernels/multiplier.h"
#include "learners/mlp/mlp_model.h"
#include "learners/mlp/mlp_plan.h"
#include "learners/mlp/mlp_trainer.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

/// Among very many values, most are rare. Those gain more from a slot of their own than from a long embedding.
uint32_t usual_embedding(const FeatureShape& shape) {
  constexpr size_t kManySlots = 1U << 20;
  return MlpLayout(shape, 1, {.embedding = 1, .hidden = {1}}).slots() > kManySlots ? 4 : 8;
}

uint32_t usual_pieces(const Problem& problem) {
  // A shorter run has too few steps to learn the weights of more inputs.
  constexpr uint64_t kMinRowsSeen = 1U << 15;
  constexpr size_t kUsualInputs = 128;
  constexpr size_t kMaxCutNumbers = 64;
  const size_t numbers = problem.shape.spread_numbers.size();
  if (problem.epochs && *problem.epochs * problem.rows.training() < kMinRowsSeen) return 0;
  if (numbers == 0 || numbers > kMaxCutNumbers) return 0;
  return static_cast<uint32_t>(std::clamp<size_t>(kUsualInputs / numbers, 4, 16));
}

class MlpLearner final : public Learner {
 public:
  MlpLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "mlp", .title = "A neural network", .article = "an", .load = MlpModel::load};
    params = {
        {"embedding", kInteger, 1, 256, "", "The size of each category's embedding"},
        {"hidden", kIntegerList, 1, MlpArchitecture::kMaxWidth, "128,64", "The width of each hidden layer"},
        {"pieces", kInteger, 0, MlpArchitecture::kMaxPieces, "",
         "The pieces that each number is cut into, with an input for each"},
        {"dropout", kNumber, 0, 0.9, "", "The share of the hidden units that each step leaves out"},
        {"batch", kInteger, 1, 65536, "", "The rows in a step"},
        {"rate", kNumber, 1e-6, 1e12, "1", "A factor on the learning rate"},
        {"l2", kNumber, 0, 1e6, "", "The strength of the L2 penalty"},
        {.name = "precision",
         .kind = kChoice,
         .help = "The precision of the matrix products",
         .choices = {"fp32", "bf16", "fp16"}},
        {"bits", kInteger, 8, 30, "21", "Hashed features share 2^bits embeddings", {}, /*changes_features=*/true}};
    capabilities = {.takes_crosses = true, .takes_any_loss = true, .can_update = true, .uses_gpu = true};
    costs = {.extra_bytes = 128 * kMiB, .cell_work = 16};
    for (const std::string precision : {"fp32", "bf16", "fp16"}) {
      gpu_trials.push_back({.params = {{"precision", precision},
                                       {"hidden", "8,8"},
                                       {"pieces", "2"},
                                       {"dropout", "0.1"},
                                       {"batch", "32"},
                                       {"rate", "20"}},
                            .row_weight = precision == "fp16" ? 48.0F : 1.0F,
                            .tolerance = precision == "fp32" ? 0.02 : 0.25});
    }
  }

  void check_params(const Params& values) const override {
    if (values.integers("hidden").size() <= MlpArchitecture::kMaxHiddenLayers) return;
    throw bad_option("[--param hidden] has too many layers"_msg,
                     formatted("Give at most {}.", MlpArchitecture::kMaxHiddenLayers));
  }

  void settle_params(const Transforms& /*transforms*/, Problem& problem) const override {
    Params& values = problem.params;
    const auto set_default = [&](const char* name, double value) {
      if (!values.has(name)) values.set(name, format_number(value));
    };
    set_default("embedding", usual_embedding(problem.shape));
    set_default("pieces", usual_pieces(problem));
    // Dropout pays only over many epochs, and its noise costs a regression more than it saves.
    const bool may_overfit = !problem.epochs && !is_large_table(problem);
    set_default("dropout", may_overfit && has_classes(problem.target.task) ? 0.1 : 0);
    const bool is_given = values.has("precision");
    values.set("gpu_precision", is_given ? values.text("precision") : "bf16");
    if (!is_given) values.set("precision", problem.workers_share_bf16.value_or(has_native_bf16()) ? "bf16" : "fp32");
  }

  [[nodiscard]] TrainerMemory memory(const Problem& problem) const override { return mlp_trainer_memory(problem); }

  [[nodiscard]] std::optional<NetworkSize> network_size(const Problem& problem) const override {
    const MlpPlan plan(problem, MlpOptions(problem.params));
    NetworkSize size{.batch_activations = plan.batch * plan.layout.activations()};
    for (const MlpLayout::Layer& layer : plan.layout.layers())
      size.layer_weights.push_back((layer.inputs + 1) * layer.outputs);
    for (const MlpLayout::Table& table : plan.layout.tables())
      size.table_weights.push_back(table.slots * plan.layout.embedding());
    return size;
  }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    return make_mlp_trainer(workspace, spec);
  }
};

}  // namespace

const Learner& mlp_learner() {
  static const MlpLearner kLearner;
  return kLearner;
}

}  // namespace headrace
