#pragma once

#include <memory>
#include <string>
#include <vector>
#include "model/model.h"

namespace headrace {

/// A weighted mean of other models' margins. Each member reads one section of the features.
class AutoModel final : public Model {
 public:
  struct Member {
    float weight = 0;
    std::unique_ptr<Model> model;
  };

  /// The weights add up to 1, and the largest comes first.
  AutoModel(ModelSpec spec, std::vector<Member> members);

  [[nodiscard]] static std::unique_ptr<Model> load(ModelSpec spec, const Parts& parts);
  void save(Parts& parts) const override;
  [[nodiscard]] std::unique_ptr<Model> clone() const override;
  [[nodiscard]] std::unique_ptr<Scorer> make_scorer() const override;
  [[nodiscard]] std::unique_ptr<Explainer> make_explainer() const override;
  [[nodiscard]] bool has_centred_contributions() const override;
  [[nodiscard]] std::string size_text() const override;
  [[nodiscard]] std::vector<double> importance() const override { return members_.front().model->importance(); }
  [[nodiscard]] onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const override;
  [[nodiscard]] Exported to_xgboost(Context& context, bool as_text) const override;
  [[nodiscard]] uint64_t bytes() const override { return sum_of(&Model::bytes); }
  [[nodiscard]] uint64_t export_bytes() const override { return sum_of(&Model::export_bytes); }
  [[nodiscard]] uint64_t row_work() const override { return sum_of(&Model::row_work); }
  [[nodiscard]] uint64_t scorer_bytes() const override;
  [[nodiscard]] uint64_t explainer_bytes() const override;
  void shift_margins(std::span<const float> shifts) override;
  [[nodiscard]] bool can_grow() const override;
  void grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) override;

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] SectionView section_of(const Member& member) const {
    return {transforms, sections, member.model->type().features};
  }

 private:
  [[nodiscard]] uint64_t sum_of(uint64_t (Model::*size)() const) const;

  std::vector<Member> members_;
};

/// Returns a member's kind and parameters. The parts may be views of it.
[[nodiscard]] Parts save_member(const Model& member);
/// Reads what `save_member` wrote. Throws Corrupt unless it fits the ensemble.
[[nodiscard]] std::unique_ptr<Model> load_member(const ModelSpec& ensemble, const Parts& parts);

}  // namespace headrace
