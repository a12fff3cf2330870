// Chooses the starting centres of k-means from a weighted sample of the rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "learners/kmeans/centres.h"
#include "train/trainer.h"

namespace headrace {

/// A weighted sample that stands in for all rows. A row far from the mean is likelier to be drawn, and then weighs less
/// (the lightweight coreset of Bachem, Lucic and Krause, drawn by the priority sampling of Duffield, Lund and Thorup).
class Coreset {
 public:
  Coreset(size_t capacity, size_t columns, uint64_t seed);
  [[nodiscard]] static uint64_t bytes(size_t capacity, size_t columns) {
    return capacity * (columns + 24) * sizeof(float);
  }

  /// Offers rows to the sample. Their columns must be standardised.
  void add(ThreadPool& pool, const Features& rows);
  /// Gives a replica random draws that are independent of those of other replicas.
  void draw_apart(uint64_t replica) { seed_ = combine(seed_, replica); }
  /// Returns a record of each kept row's priority, importance, weight and cells.
  [[nodiscard]] Contribution contribution() const;
  /// Takes the replicas' merged sample, which was drawn from `rows` rows. The driver calls this instead of `add`.
  void absorb(const Contribution& merged, uint64_t rows);
  /// Scales the kept rows' weights so that they stand for all rows. Call it once, after the last rows.
  void finish();

  [[nodiscard]] Features rows() const { return buffer_.view(counts_.kept); }
  void add_state(TrainerState& state);

 private:
  struct Draw {
    float priority;
    float importance;
    uint32_t slot;

    bool operator>(const Draw& other) const { return std::tie(priority, slot) > std::tie(other.priority, other.slot); }
  };

  const size_t columns_;
  uint64_t seed_;
  FeatureBuffer buffer_;
  std::vector<Draw> heap_;  ///< The lowest priority is first.
  struct Counts {
    uint64_t seen = 0;
    uint64_t kept = 0;
    void fields(auto& archive) { archive(seen, kept); }
  };
  Counts counts_;
};

/// Returns centres for rows in memory: the best of several runs of k-means|| (Bahmani et al.), each refined by Lloyd's
/// algorithm.
[[nodiscard]] std::vector<float> seed_centres(Context& context, const Features& rows, size_t columns, size_t count,
                                              uint64_t seed);

/// Moves each centre whose weight is zero to the row that is farthest from all centres. Returns whether any centre was
/// empty. Throws if the rows have too few distinct points.
bool refill_empty(Context& context, const Features& rows, std::span<const double> weights, std::span<float> centres);

}  // namespace headrace
