#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learners/mlp/mlp_layout.h"
#include "model/model.h"

namespace headrace {

/// A feed-forward neural network with an embedding for each category.
class MlpModel final : public Model {
 public:
  /// `weights` is ordered as in MlpLayout. `optimizer_state` holds each embedding's packed sum of squared gradients.
  MlpModel(ModelSpec spec, MlpArchitecture architecture, std::vector<float> weights,
           std::vector<uint8_t> optimizer_state);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<MlpModel>(*this); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::unique_ptr<Explainer> make_explainer() const override;
  [[nodiscard]] uint64_t explainer_bytes() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] uint64_t bytes() const override { return weights_.size() * sizeof(float) + optimizer_state_.size(); }
  [[nodiscard]] uint64_t scorer_bytes() const override;
  [[nodiscard]] uint64_t row_work() const override { return layout().layer_weights(); }
  void shift_margins(std::span<const float> shifts) override;
  [[nodiscard]] std::map<std::string, std::string> size_params() const override;
  void damp_update(const Model& earlier, double new_share) override;
  [[nodiscard]] bool can_grow() const override { return true; }
  void grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) override;

  [[nodiscard]] const std::vector<float>& weights() const { return weights_; }
  [[nodiscard]] const std::vector<uint8_t>& optimizer_state() const { return optimizer_state_; }

 private:
  [[nodiscard]] MlpLayout layout() const { return {transforms.shape(), target.outputs(), architecture_}; }
  [[nodiscard]] std::string hidden_widths(const char* separator) const;

  MlpArchitecture architecture_;
  std::vector<float> weights_;
  std::vector<uint8_t> optimizer_state_;
};

}  // namespace headrace
