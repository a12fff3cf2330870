// Measures a ranking by its normalised discounted cumulative gain.
#pragma once

#include <array>
#include <vector>
#include "headrace/results.h"
#include "kernels/external_sort.h"
#include "metrics/paired_losses.h"

namespace headrace {

/// The sums that give the mean NDCG of some groups. A group without a relevant row is left out.
struct NdcgSums {
  static constexpr size_t kDepth = 10;

  uint64_t groups = 0;
  double weight = 0;
  std::vector<double> by_depth = std::vector<double>(kDepth);  ///< The weighted sums of NDCG at 1, at 2, and so on.
  double by_chance = 0;                                        ///< The same at kDepth, if all scores were equal.
  double squared_gains = 0;  ///< The sum of squares of each group's weighted gain over chance.
  /// For the error bar: the sums of each group's squared weight, times its NDCG to the power of 0, 1 and 2.
  std::vector<double> spread = std::vector<double>(3);
  LossParts parts;  ///< The loss of a group is 1 less its NDCG.

  [[nodiscard]] double mean() const { return by_depth.back() / weight; }
  [[nodiscard]] bool beats_chance() const;
  void add_to(Scores& scores) const;
  void fields(auto& archive) { archive(groups, weight, by_depth, by_chance, squared_gains, spread, parts); }
};

/// Sorts any number of scored rows into their groups, to measure NDCG. Rows with equal scores share their ranks.
class RankedGroups {
 public:
  struct Row {
    uint64_t group = 0;
    uint32_t part = 0;  ///< The rows of each part are measured on their own.
    float score = 0;
    float label = 0;
    float weight = 0;

    [[nodiscard]] auto key() const { return std::tuple(part, group, -score, label, weight); }
    bool operator<(const Row& other) const { return key() < other.key(); }
  };

  RankedGroups(Context& context, uint64_t rows) : rows_(context, rows, "scoring") {}

  void add(const Row& row) { rows_.add(row); }
  void make_room(size_t rows) { rows_.make_room(rows); }
  [[nodiscard]] std::vector<NdcgSums> measure(size_t parts);

 private:
  ExternalSort<Row> rows_;
};

}  // namespace headrace
