#include "learners/trees/booster.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learners/trees/grow_tree.h"
#include "learners/trees/monotone.h"

namespace headrace::trees {
namespace {

/// At most this many sums of chunks are held at once.
constexpr size_t kMaxHeldSums = 1U << 16;
constexpr size_t kRangesForEachThread = 8;
/// A row's chance to be drawn is the root of these shares of its squared derivatives, each over its mean.
constexpr double kGradientShare = 0.8;
constexpr double kHessianShare = 0.1;

void add_to(DerivativeSums& total, const DerivativeSums& more) {
  total.gradient_sizes += more.gradient_sizes;
  total.gradient_squares += more.gradient_squares;
  total.hessians += more.hessians;
  total.hessian_squares += more.hessian_squares;
}

size_t loss_rows(const ChunkLayout& layout) { return layout.has_lists() ? kMaxListRows : kLossRows; }

}  // namespace

Booster::Booster(Context& context, const Problem& problem, const Bins& bins, ChunkStore& store, uint32_t depth)
    : context_(context),
      problem_(problem),
      bins_(bins),
      store_(store),
      histograms_(context, store, bins, std::clamp<size_t>(size_t{1} << (depth - 1), 4, 2 * Route::kMaxLeaves)),
      scratch_(context, 2 * store.layout().outputs() * loss_rows(store.layout()) * sizeof(float), "growing trees",
               [&layout = store.layout()] { return Scratch(2 * layout.outputs() * loss_rows(layout)); }) {}

void Booster::catch_up(const GrowingForest& growing, const RowRange& range) const {
  Frame& frame = *range.frame;
  const bool restarts = frame.chunk().generation != growing.generation;
  if (restarts) {
    const Outputs margins = frame.margins(Access::kReplace).from_row(range.first);
    for (size_t k = 0; k < margins.count; ++k) {
      std::fill_n(margins[k], whole_tiles(range.rows), growing.forest.base[k]);
      if (growing.adds_start)
        std::transform(margins[k], margins[k] + range.rows, frame.start(Access::kRead)[k] + range.first, margins[k],
                       std::plus());
    }
  }
  const size_t first_tree = restarts ? growing.first_tree : frame.chunk().trees;
  if (first_tree == binned_.end_tree()) return;
  binned_.add_to(frame.margins(Access::kChange).from_row(range.first), first_tree,
                 frame.bins(Access::kRead) + range.first, store_.layout().stride(), range.rows);
}

Booster::ChunkSums Booster::sum_over(const GrowingForest& growing, std::span<const uint32_t> chunks, size_t nodes,
                                     const std::function<ChunkSums(Frame&, Scratch&)>& body) {
  if (std::exchange(binned_generation_, growing.generation) != growing.generation)
    binned_ = BinnedForest(growing.first_tree);
  binned_.update(growing.forest, bins_);
  const size_t outputs = store_.layout().outputs();
  ChunkSums total{.derivatives = std::vector<DerivativeSums>(outputs), .nodes = std::vector<NodeSums>(nodes)};
  while (!chunks.empty()) {
    const auto some = chunks.first(std::clamp<size_t>(kMaxHeldSums / (4 * outputs + nodes), 1, chunks.size()));
    chunks = chunks.subspan(some.size());
    std::map<uint32_t, ChunkSums> sums;
    for (const uint32_t id : some) sums[id];
    store_.for_each_batch(some, [&](std::span<Frame* const> frames) {
      // If the frames are too few to keep the threads equally busy, they catch up in smaller ranges first.
      ThreadPool& pool = context_.pool();
      const std::vector<RowRange> ranges = cut_frames(frames, kRangesForEachThread * (pool.size() - 1) + 1);
      const bool is_cut = ranges.size() > frames.size();
      pool.for_each(is_cut ? ranges.size() : 0, pool.size(), [&](size_t r, unsigned) { catch_up(growing, ranges[r]); });
      scratch_.for_each(frames.size(), [&](size_t f, Scratch& scratch) {
        context_.check_cancelled();
        if (!is_cut) catch_up(growing, ranges[f]);
        frames[f]->chunk().generation = growing.generation;
        frames[f]->chunk().trees = static_cast<uint32_t>(binned_.end_tree());
        sums.at(frames[f]->id()) = body(*frames[f], scratch);
      });
    });
    for (const auto& [id, part] : sums) {
      total.loss += part.loss;
      total.weight += part.weight;
      total.sample.merge(part.sample);
      for (size_t n = 0; n < nodes; ++n) total.nodes[n].add(part.nodes[n]);
      for (size_t k = 0; k < part.derivatives.size(); ++k) add_to(total.derivatives[k], part.derivatives[k]);
    }
  }
  return total;
}

Booster::ChunkSums Booster::differentiate(Frame& frame, Scratch& scratch, bool keeps_derivatives) const {
  const size_t rows = frame.chunk().rows;
  const Outputs margins = frame.margins(Access::kRead);
  const Features labels = frame.labels(Access::kRead);
  const Outputs gradients{scratch.data(), loss_rows(store_.layout()), margins.count};
  const Outputs hessians{gradients[margins.count], gradients.stride, margins.count};
  // The classes' margins move against each other, which doubles the curvature that each tree meets.
  const float hessian_factor = problem_.target.task == Task::kMulticlass ? 2 : 1;
  ChunkSums sums{.weight = vector_kernels().tree.sum_derivatives(labels.weights, labels.weights, rows).hessians};
  for (size_t first = 0, count = 0; first < rows; first += count) {
    count = labels.run_length(first, kLossRows);
    for (size_t k = 0; k < margins.count; ++k) std::copy_n(margins[k] + first, count, gradients[k]);

    sums.loss +=
        problem_.loss->differentiate(labels.slice(first, count), gradients, keeps_derivatives ? &hessians : nullptr);
    for (size_t k = 0; keeps_derivatives && k < margins.count; ++k) {
      const Derivatives kept = frame.derivatives(k, Access::kReplace);
      std::copy_n(gradients[k], count, kept.gradients + first);
      std::transform(hessians[k], hessians[k] + count, kept.hessians + first,
                     [=](float h) { return h * hessian_factor; });
    }
  }
  return sums;
}

// Minimal variance sampling (Ibragimov and Gusev, 2019): a row is drawn in proportion to the size of its derivatives.
// Where most rows are easy, as they are beside a rare class, few are drawn and little is lost.
DerivativeSums Booster::draw_rows(Frame& frame, size_t output, const TreeOptions& options, uint64_t seed) const {
  const TreeKernels& kernels = vector_kernels().tree;
  const size_t rows = frame.chunk().rows;
  const auto [gradients, hessians, dropped] = frame.derivatives(output, Access::kChange);
  RowDraw draw{.share = static_cast<float>(options.row_share.value_or(1)),
               .seed = static_cast<uint32_t>(combine(combine(seed, output), frame.id()))};
  if (options.draws_by_gradient) {
    const DerivativeSums all = kernels.sum_derivatives(gradients, hessians, rows);
    const auto factor = [&](double weight, double squares) {
      return static_cast<float>(weight * static_cast<double>(rows) / std::max(squares, 1e-20));
    };
    draw = {0, factor(kGradientShare, all.gradient_squares), factor(kHessianShare, all.hessian_squares), true,
            draw.seed};
  }
  kernels.draw_rows(draw, rows, gradients, hessians, dropped);
  std::fill(dropped + rows, dropped + whole_tiles(rows), kNoNode);
  return kernels.sum_derivatives(gradients, hessians, rows);
}

RoundOfTrees Booster::grow_round(const GrowingForest& growing, const TreeOptions& options,
                                 std::span<const uint32_t> chunks, std::span<const uint32_t> columns, uint64_t seed) {
  const ChunkSums sums = sum_over(growing, chunks, 0, [&](Frame& frame, Scratch& scratch) {
    ChunkSums part = differentiate(frame, scratch, true);
    for (size_t k = 0; k < store_.layout().outputs(); ++k)
      part.derivatives.push_back(draw_rows(frame, k, options, seed));
    return part;
  });
  Window window{.chunks = chunks, .columns = columns};
  for (const uint32_t id : chunks) window.rows += store_[id].rows;

  RoundOfTrees round{.loss = sums.loss / sums.weight};

  for (const DerivativeSums& derivatives : sums.derivatives) {
    if (!std::isfinite(derivatives.gradient_squares + derivatives.hessians)) throw diverged();
    const TreeOptions scaled = options.for_mean_hessian(derivatives.hessians / sums.weight);
    const SplitSearch search(scaled, derivatives, window.rows);
    const Forest tree = grow_tree(context_, scaled, bins_, window, search, combine(seed, window.output), histograms_);
    if (derivatives.noise_gain() > 0)
      round.top_gain =
          std::max(round.top_gain, std::ranges::max(tree.nodes, {}, &Node::gain).gain / derivatives.noise_gain());
    round.trees.append(tree);
    ++window.output;
  }
  store_.forget_derivatives();
  if (!problem_.directions.empty()) make_monotone(bins_, round.trees);
  return round;
}

void Booster::add_to_leaves(const TreePiece& piece, Frame& frame, std::span<NodeSums> nodes) const {
  // Several sets of sums keep neighbouring rows of one leaf from waiting for each other.
  constexpr size_t kSets = 4;
  const size_t rows = frame.chunk().rows;
  const auto [gradients, hessians, places] = frame.derivatives(piece.tree, Access::kChange);
  piece.route.follow(frame.bins(Access::kRead), store_.layout().stride(), whole_tiles(rows), places);
  std::array<std::array<std::array<float, 2>, kSets>, kByteValues> cells{};
  for (size_t r = 0; r < rows; ++r) {
    std::array<float, 2>& cell = cells[places[r]][r % kSets];
    cell = {cell[0] + gradients[r], cell[1] + hessians[r]};
  }
  for (size_t i = 0; i < piece.leaves.size(); ++i) {
    for (const auto& [gradient, hessian] : cells[i]) nodes[piece.leaves[i]].add({gradient, hessian});
  }
}

double Booster::refit(const GrowingForest& growing, const TreeOptions& options, std::span<const uint32_t> chunks,
                      Forest& trees) {
  const size_t outputs = trees.roots.size();
  std::vector<TreePiece> pieces;
  for (size_t tree = 0; tree < outputs; ++tree) add_pieces(trees, tree, bins_, pieces);
  ChunkSums sums = sum_over(growing, chunks, trees.nodes.size(), [&](Frame& frame, Scratch& scratch) {
    ChunkSums part = differentiate(frame, scratch, true);
    for (size_t k = 0; k < outputs; ++k) {
      const Derivatives derivatives = frame.derivatives(k, Access::kRead);
      part.derivatives.push_back(
          vector_kernels().tree.sum_derivatives(derivatives.gradients, derivatives.hessians, frame.chunk().rows));
    }
    part.nodes.resize(trees.nodes.size());
    for (const TreePiece& piece : pieces) add_to_leaves(piece, frame, part.nodes);
    frame.forget_derivatives();
    return part;
  });
  double gain = 0;
  for (size_t k = 0; k < outputs; ++k) {
    const DerivativeSums& derivatives = sums.derivatives[k];
    gain += refit_leaves(options.for_mean_hessian(derivatives.hessians / sums.weight), derivatives.noise_gain(),
                         sums.nodes, trees, k);
  }
  if (!problem_.directions.empty()) make_monotone(bins_, trees);
  return gain / static_cast<double>(std::max<size_t>((trees.nodes.size() - outputs) / 2, 1));
}

MeasuredRows Booster::sample_margins(const GrowingForest& growing, const TaggedRows& tagged) {
  std::vector<uint32_t> chunks;
  for (const auto& [id, rows] : tagged) chunks.push_back(id);
  const auto sample_chunk = [&](Frame& frame, Scratch& /*scratch*/) {
    const Features labels = frame.labels(Access::kRead);
    const Outputs margins = frame.margins(Access::kRead);
    ChunkSums part;
    for (const auto [row, tag] : tagged.at(frame.id())) part.sample.add(tag, labels, row, margins, row);
    return part;
  };
  return sum_over(growing, chunks, 0, sample_chunk).sample;
}

double Booster::measure(const GrowingForest& growing, std::span<const uint32_t> chunks) {
  const ChunkSums sums = sum_over(growing, chunks, 0,
                                  [&](Frame& frame, Scratch& scratch) { return differentiate(frame, scratch, false); });
  return sums.weight > 0 ? sums.loss / sums.weight : 0;
}

}  // namespace headrace::trees
