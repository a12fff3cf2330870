#pragma once

#include <memory>
#include <span>
#include <vector>
#include "loss/link.h"
#include "model/model.h"

namespace headrace {

/// Explains each row's answer: its predicted class, the quantile that is its prediction, or its only margin. Use one
/// for each thread.
class RowExplainer {
 public:
  explicit RowExplainer(const Model& model);
  [[nodiscard]] static uint64_t bytes(const Model& model);
  /// Returns contribution_base, and then the name for each input that has features.
  [[nodiscard]] static std::vector<std::string> names(const Model& model);

  /// Appends the rows to `columns`, which are in the order of `names`. `margins` must not be settled yet.
  void append(const Features& rows, const Outputs& margins, std::span<std::vector<double>> columns);
  /// Measures `ModelSpec::mean_contributions` over these rows.
  [[nodiscard]] std::vector<float> mean_contributions(const Features& rows);

 private:
  [[nodiscard]] uint32_t output_to_explain(const Outputs& margins, size_t row) const;
  [[nodiscard]] Outputs contributions(const Features& rows, size_t output);

  /// Writes row `from` of `contributions` to row `to` of `columns`.
  void write_row(const Outputs& contributions, size_t from, size_t output, float margin,
                 std::span<std::vector<double>> columns, size_t to) const;

  const Model& model_;
  const FeatureShape shape_;
  const InverseLink link_;
  const std::optional<size_t> exposure_;
  std::unique_ptr<Explainer> explainer_;
  const FeatureBuffer gathered_;
  std::vector<float> cells_;
};

}  // namespace headrace
