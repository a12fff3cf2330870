#pragma once

#include "learners/fm/fm_layout.h"
#include "model/model.h"

namespace headrace {

class FmModel final : public Model {
 public:
  /// The weights lie as FmLayout places them. The optimizer's state is each slot's packed sum of squared gradients.
  FmModel(ModelSpec spec, uint32_t factors, std::vector<float> weights, std::vector<uint8_t> optimizer_state);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<FmModel>(*this); }
  [[nodiscard]] uint64_t bytes() const override { return weights_.size() * sizeof(float) + optimizer_state_.size(); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::unique_ptr<Explainer> make_explainer() const override;
  [[nodiscard]] uint64_t row_work() const override { return Model::row_work() * factors_; }
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  void shift_margins(std::span<const float> shifts) override;
  [[nodiscard]] std::map<std::string, std::string> size_params() const override {
    return {{"embedding", std::to_string(factors_)}};
  }
  [[nodiscard]] bool can_grow() const override { return true; }
  void grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) override;

  [[nodiscard]] const std::vector<float>& weights() const { return weights_; }
  [[nodiscard]] const std::vector<uint8_t>& optimizer_state() const { return optimizer_state_; }

 private:
  [[nodiscard]] FmLayout layout() const { return {transforms.shape(), target.outputs(), factors_}; }
  [[nodiscard]] onnx::Tensor onnx_margin(onnx::Graph& graph, const onnx::Features& features, size_t output) const;

  uint32_t factors_;
  std::vector<float> weights_;
  std::vector<uint8_t> optimizer_state_;
};

}  // namespace headrace
