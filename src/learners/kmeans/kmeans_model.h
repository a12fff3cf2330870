#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/model.h"

namespace headrace {

/// A k-means clustering of the standardised numbers.
class KmeansModel final : public Model {
 public:
  static constexpr uint32_t kMaxClusters = 65536;

  /// `centres` holds each centre in turn. `optimizer_state` holds the packed total weight of each centre's rows.
  KmeansModel(ModelSpec spec, std::vector<float> centres, std::vector<uint8_t> optimizer_state);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override { return std::make_unique<KmeansModel>(*this); }
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] uint64_t bytes() const override { return centres_.size() * sizeof(float) + optimizer_state_.size(); }
  [[nodiscard]] uint64_t scorer_bytes() const override;
  [[nodiscard]] size_t dimensions() const override { return centres_.size() / columns(); }
  /// Returns the centres in the columns' own units.
  [[nodiscard]] std::vector<Metrics> vectors() const override;
  [[nodiscard]] std::map<std::string, std::string> size_params() const override {
    return {{"k", std::to_string(dimensions())}};
  }

  [[nodiscard]] const std::vector<float>& centres() const { return centres_; }
  [[nodiscard]] const std::vector<uint8_t>& optimizer_state() const { return optimizer_state_; }

 private:
  [[nodiscard]] size_t columns() const { return transforms.numbers.size(); }

  std::vector<float> centres_;
  std::vector<uint8_t> optimizer_state_;
};

}  // namespace headrace
