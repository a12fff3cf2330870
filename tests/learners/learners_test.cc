#include <numeric>

#include "base/random.h"
#include "learners/mlp/mlp_layout.h"
#include "learners/pca/eigen.h"
#include "support.h"

namespace headrace {
namespace {

class Network : public testing::TestWithParam<std::pair<Task, size_t>> {};

TEST_P(Network, GradientsMatchFiniteDifferences) {
  constexpr size_t kRows = 5;
  constexpr size_t kTileRows = 8;
  const auto [task, outputs] = GetParam();
  const FeatureShape shape{.dense = 3, .tables = {4, 6}, .sparse = {300, 5}};
  const MlpLayout layout(shape, outputs, {.embedding = 2, .hidden = {7, 4}});
  Random random(outputs);
  const auto number = [&] { return static_cast<float>(2 * random.unit() - 1); };
  const FeatureBuffer buffer(shape, kRows, 2 * kRows);
  const Features rows = buffer.view(kRows);
  for (size_t r = 0; r < kRows; ++r) {
    for (size_t c = 0; c < shape.dense; ++c) rows.dense_column(c)[r] = number();
    for (size_t t = 0; t < shape.tables.size(); ++t) rows.slot_column(t)[r] = random.below(shape.tables[t]);
    for (SparseValue& item : buffer.values().subspan(2 * r, 2)) item = {random.below(5), number()};
    rows.sparse_column(0)[r] = buffer.values().subspan(2 * r, 2);
    rows.sparse_column(1)[r] = buffer.values().subspan(2 * r, 1);
    rows.labels[r] =
        task == Task::kRegression ? number() : static_cast<float>(random.below(std::max<size_t>(outputs, 2)));
    rows.weights[r] = 1.5F + number();
  }
  std::vector<float> weights(layout.size());
  std::ranges::generate(weights, number);

  const LossHandle loss = default_loss(task);
  MlpTile tile(layout, *loss, kTileRows, Precision::kFp32);
  const size_t embedded = layout.tables().size() * layout.embedding();
  std::vector<float> gradients(layout.size());
  std::vector<float> row_gradients(kTileRows * embedded);
  tile.forward(rows, weights.data());
  tile.backward(weights.data(), gradients.data(), false, row_gradients.data());
  for (size_t t = 0; t < layout.tables().size(); ++t) {
    layout.for_each_value(t, rows, [&](size_t row, size_t slot, float value) {
      for (size_t e = 0; e < layout.embedding(); ++e)
        gradients[layout.tables()[t].offset + slot * layout.embedding() + e] +=
            value * row_gradients[row * embedded + t * layout.embedding() + e];
    });
  }

  constexpr float kStep = 1e-3F;
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto loss_at = [&](float shift) {
      std::vector<float> moved = weights;
      moved[i] += shift;
      return tile.forward(rows, moved.data());
    };
    EXPECT_NEAR(gradients[i], (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), 0.005 + 0.005 * std::abs(gradients[i]))
        << i;
  }
  EXPECT_GT(std::ranges::count_if(gradients, [](float gradient) { return std::abs(gradient) > 0.05; }), 30);
}

INSTANTIATE_TEST_SUITE_P(EachTask, Network,
                         testing::Values(std::pair(Task::kBinary, 1), std::pair(Task::kMulticlass, 3),
                                         std::pair(Task::kRegression, 1)));

TEST(Eigenpairs, VectorsAreOrthonormalAndSatisfyTheirEquation) {
  Random random(0);
  for (const auto& [size, rank] : {std::pair<size_t, size_t>(1, 1), {2, 2}, {30, 30}, {30, 4}, {6, 0}}) {
    std::vector<double> matrix(size * size);
    for (size_t term = 0; term < rank; ++term) {
      std::vector<double> factor(size);
      std::ranges::generate(factor, [&] { return random.unit() - 0.5; });
      for (size_t i = 0; i < matrix.size(); ++i) matrix[i] += factor[i / size] * factor[i % size];
    }
    const Eigenpairs eigen = symmetric_eigen(matrix, size);
    EXPECT_TRUE(std::ranges::is_sorted(eigen.values, std::greater()));
    for (size_t k = 0; k < size; ++k) {
      const double* vector = &eigen.vectors[k * size];
      for (size_t i = 0; i < size; ++i) {
        EXPECT_NEAR(std::inner_product(vector, vector + size, &matrix[i * size], 0.0), eigen.values[k] * vector[i],
                    1e-12);
        EXPECT_NEAR(std::inner_product(vector, vector + size, &eigen.vectors[i * size], 0.0), i == k ? 1 : 0, 1e-12);
      }
    }
  }
}

}  // namespace
}  // namespace headrace
