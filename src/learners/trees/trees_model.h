#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learners/trees/forest.h"
#include "model/model.h"

namespace headrace {

/// A model of gradient-boosted trees. It predicts without XGBoost.
class TreesModel final : public Model {
 public:
  TreesModel(ModelSpec spec, Forest forest);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<TreesModel>(*this); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] Exported to_xgboost(Context& context, bool as_text) const override;
  [[nodiscard]] uint64_t export_bytes() const override { return 3 * bytes() / 2; }
  [[nodiscard]] uint64_t bytes() const override { return forest_.bytes(); }
  [[nodiscard]] uint64_t scorer_bytes() const override;
  /// Returns the total gain of the splits on each input.
  [[nodiscard]] std::vector<double> importance() const override;
  void shift_margins(std::span<const float> shifts) override;

  [[nodiscard]] const Forest& forest() const { return forest_; }

 private:
  Forest forest_;
};

}  // namespace headrace
