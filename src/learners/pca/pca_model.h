#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/model.h"

namespace headrace {

/// A projection of the standardised numbers onto their principal components.
class PcaModel final : public Model {
 public:
  /// `components` holds each component's loadings in turn.
  PcaModel(ModelSpec spec, std::vector<float> components);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<PcaModel>(*this); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] uint64_t bytes() const override { return components_.size() * sizeof(float); }
  [[nodiscard]] size_t dimensions() const override { return components_.size() / columns(); }
  /// Returns each component's loadings on the standardised columns.
  [[nodiscard]] std::vector<Metrics> vectors() const override;

 private:
  [[nodiscard]] size_t columns() const { return transforms.numbers.size(); }

  std::vector<float> components_;
};

}  // namespace headrace
