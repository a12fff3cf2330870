// Adds rounds of trees to a forest, and keeps the rows' margins up to date with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/histograms.h"
#include "learners/trees/refit_leaves.h"

namespace headrace::trees {

/// A forest that is being grown.
struct GrowingForest {
  Forest& forest;
  size_t first_tree;    ///< The rows' starting margins include the trees before this one.
  bool adds_start;      ///< The rows' starting margins count.
  uint32_t generation;  ///< It is above 0, and changes whenever anything but adding trees changes the margins.
};

struct RoundOfTrees {
  Forest trees;
  double loss = 0;      ///< The mean loss over the window, before these trees.
  double top_gain = 0;  ///< The largest gain of a split, in units of what a given split gains from noise.
};

class Booster {
 public:
  Booster(Context& context, const Problem& problem, const Bins& bins, ChunkStore& store, uint32_t depth);

  /// Grows a tree for each output. It does not change the forest.
  [[nodiscard]] RoundOfTrees grow_round(const GrowingForest& growing, const TreeOptions& options,
                                        std::span<const uint32_t> chunks, std::span<const uint32_t> columns,
                                        uint64_t seed);
  /// Corrects the leaves of a round that is not yet in the forest, with chunks on which it has not grown. Returns the
  /// mean gain of its splits there, as `refit_leaves` counts it.
  double refit(const GrowingForest& growing, const TreeOptions& options, std::span<const uint32_t> chunks,
               Forest& trees);
  /// Returns the tagged rows, with the forest's margins.
  [[nodiscard]] MeasuredRows sample_margins(const GrowingForest& growing, const TaggedRows& tagged);
  /// Returns the forest's mean loss over these chunks.
  [[nodiscard]] double measure(const GrowingForest& growing, std::span<const uint32_t> chunks);

 private:
  using Scratch = std::vector<float>;
  struct ChunkSums {
    double loss = 0;
    double weight = 0;
    std::vector<DerivativeSums> derivatives;  ///< For each output.
    std::vector<NodeSums> nodes;              ///< For each node of a round.
    MeasuredRows sample;
  };

  /// Brings the chunks' margins up to date, and sums `body` over them in a fixed order. `nodes` is the size of each
  /// result's `nodes`.
  ChunkSums sum_over(const GrowingForest& growing, std::span<const uint32_t> chunks, size_t nodes,
                     const std::function<ChunkSums(Frame&, Scratch&)>& body);
  void catch_up(const GrowingForest& growing, const RowRange& range) const;
  void add_to_leaves(const TreePiece& piece, Frame& frame, std::span<NodeSums> nodes) const;
  ChunkSums differentiate(Frame& frame, Scratch& scratch, bool keeps_derivatives) const;
  [[nodiscard]] DerivativeSums draw_rows(Frame& frame, size_t output, const TreeOptions& options, uint64_t seed) const;

  Context& context_;
  const Problem& problem_;
  const Bins& bins_;
  ChunkStore& store_;
  Histograms histograms_;
  WorkerStates<Scratch> scratch_;
  BinnedForest binned_;
  uint32_t binned_generation_ = 0;
};

}  // namespace headrace::trees
