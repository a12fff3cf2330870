#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learners/linear/linear_layout.h"
#include "model/model.h"

namespace headrace {

/// A linear model, in which each margin is a weighted sum of the features.
class LinearModel final : public Model {
 public:
  /// `weights` is ordered as in LinearLayout. `optimizer_state` holds each weight's packed sum of squared gradients.
  LinearModel(ModelSpec spec, std::vector<float> weights, std::vector<uint8_t> optimizer_state);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<LinearModel>(*this); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::unique_ptr<Explainer> make_explainer() const override;
  [[nodiscard]] Coefficients coefficients() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] uint64_t bytes() const override { return weights_.size() * sizeof(float) + optimizer_state_.size(); }
  void shift_margins(std::span<const float> shifts) override;
  void damp_update(const Model& earlier, double new_share) override;
  [[nodiscard]] bool can_grow() const override { return true; }
  void grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) override;

  [[nodiscard]] const std::vector<float>& weights() const { return weights_; }
  [[nodiscard]] const std::vector<uint8_t>& optimizer_state() const { return optimizer_state_; }

 private:
  [[nodiscard]] LinearLayout layout() const { return {transforms.shape(), target.outputs()}; }

  std::vector<float> weights_;
  std::vector<uint8_t> optimizer_state_;
};

/// Adds the margins of a linear model without sparse features or crosses to an ONNX graph. They are floats, but are
/// summed as `sum_type`.
[[nodiscard]] onnx::Tensor linear_margins(onnx::Graph& graph, const LinearLayout& places,
                                          std::span<const float> weights, const onnx::Features& features,
                                          onnx::Type sum_type);

}  // namespace headrace
