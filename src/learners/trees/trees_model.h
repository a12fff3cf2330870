#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learners/trees/trees_scorer.h"
#include "model/model.h"

namespace headrace::trees {

/// A model of gradient-boosted trees. A margin is the forest's base, plus any linear start, plus a leaf of each tree.
class TreesModel final : public Model {
 public:
  TreesModel(ModelSpec spec, Forest forest, InputPlan plan, InputTables tables);

  /// Makes a model without the statistics that no tree splits on, and with the linear start only if it is used.
  [[nodiscard]] static std::unique_ptr<Model> of_used_inputs(ModelSpec spec, Forest forest, const Inputs& inputs,
                                                             bool uses_linear_start, InputTables tables);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override;
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::unique_ptr<Explainer> make_explainer() const override;
  [[nodiscard]] uint64_t explainer_bytes() const override;
  [[nodiscard]] bool has_centred_contributions() const override { return !inputs_.plan().has_linear_start; }
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] Exported to_xgboost(Context& context, bool as_text) const override;
  [[nodiscard]] uint64_t export_bytes() const override { return 3 * forest_.bytes() / 2 + tables_.bytes() / 2; }
  [[nodiscard]] uint64_t bytes() const override;
  [[nodiscard]] uint64_t scorer_bytes() const override;
  [[nodiscard]] uint64_t row_work() const override;
  /// Gain flatters noisy numbers, so it is used only where permuting cannot be: for a model of words or lists. A linear
  /// start has no gain to count.
  [[nodiscard]] std::vector<double> importance() const override;
  void shift_margins(std::span<const float> shifts) override;
  void damp_update(const Model& earlier, double new_share) override;
  [[nodiscard]] bool can_grow() const override { return true; }
  void grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) override;

  [[nodiscard]] const Forest& forest() const { return forest_; }
  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  [[nodiscard]] const InputTables& tables() const { return tables_; }
  /// Returns the columns behind each of the trees' inputs up to `Inputs::first_margin`, and then behind each cross.
  [[nodiscard]] std::vector<std::vector<uint32_t>> columns_of_features() const;
  /// Returns the share and the means that each slot has in a statistic, as a column for each.
  [[nodiscard]] std::vector<float> statistic_values(size_t index) const;

 private:
  Forest forest_;
  Inputs inputs_;
  InputTables tables_;
  /// It is null if the trees have no binned form, or are so large that walking down them is faster.
  std::shared_ptr<const BinnedModel> binned_;
};

}  // namespace headrace::trees
