#include "learners/trees/grow_tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace headrace::trees {
namespace {

class TreeGrower {
 public:
  TreeGrower(Context& context, const TreeOptions& options, const Bins& bins, const Window& window,
             const SplitSearch& search, uint64_t seed, Histograms& histograms)
      : context_(context),
        options_(options),
        bins_(bins),
        window_(window),
        search_(search),
        seed_(seed),
        histograms_(histograms) {}

  Forest grow() {
    tree_.roots = {0};
    tree_.nodes.emplace_back();
    histograms_.start_tree();
    sweep({{.node = 0, .path = 1, .slot = histograms_.take()}}, 1);
    while (!waiting_.empty()) sweep_waiting();
    histograms_.finish_tree();
    return in_level_order();
  }

 private:
  using Slot = Histograms::Slot;

  /// A leaf that may yet be split.
  struct Bud {
    uint32_t node = 0;
    uint32_t path = 1;  ///< A 1, and then a bit for each turn from the root.
    PackedSums total = 0;
    Slot slot = 0;
    /// If its slot starts with its parent's histograms, this is the index of its sibling, which is subtracted from
    /// them.
    std::optional<size_t> sibling;
  };
  struct Siblings {
    std::array<Bud, 2> buds;  ///< The lighter one is first.
    std::optional<Slot> parent_slot;
  };

  /// Takes the newest siblings, as many as there is room for.
  void sweep_waiting() {
    std::vector<Bud> summed;
    std::vector<Bud> subtracted;
    while (!waiting_.empty() && summed.size() + 2 <= Route::kMaxLeaves) {
      auto [buds, parent_slot] = waiting_.back();
      if (histograms_.free_slots() < (parent_slot ? 1 : 2)) break;
      waiting_.pop_back();
      buds[0].slot = histograms_.take();
      buds[1].slot = parent_slot ? *parent_slot : histograms_.take();
      if (parent_slot) {
        buds[1].sibling = summed.size();
        --held_slots_;
      }
      summed.push_back(buds[0]);
      (parent_slot ? subtracted : summed).push_back(buds[1]);
    }
    const size_t count = summed.size();
    summed.insert(summed.end(), subtracted.begin(), subtracted.end());
    sweep(std::move(summed), count);
  }

  /// Finds and applies the splits of these buds. The first `summed` of them get their histograms from the rows.
  void sweep(std::vector<Bud> buds, size_t summed) {
    context_.check_cancelled();
    std::vector<uint32_t> leaves;
    std::vector<Slot> slots;
    for (const Bud& bud : std::span(buds).first(summed)) {
      leaves.push_back(bud.node);
      slots.push_back(bud.slot);
    }
    histograms_.fill(window_, Route(tree_, 0, leaves, bins_), search_, slots);
    if (buds[0].node == 0) settle_root(buds[0]);
    const std::vector<Split> splits = best_splits(buds, summed);
    for (size_t b = 0; b < buds.size(); ++b) split(buds[b], splits[b]);
  }

  void settle_root(Bud& root) {
    root.total = histograms_.total(bins_[window_.columns[0]].bins);
    tree_.nodes[0] = search_.leaf(root.total);
    if (search_.is_noise(root.total)) tree_.nodes[0].value = 0;
  }

  /// Returns a number by which a node ranks a column. It draws those with the lowest.
  [[nodiscard]] uint32_t draw_key(const Bud& bud, size_t place) const {
    return mix32(mix32(static_cast<uint32_t>(seed_) + bud.path) + bins_[window_.columns[place]].input);
  }

  [[nodiscard]] uint32_t last_drawn_key(const Bud& bud) const {
    if (options_.column_share == 1) return UINT32_MAX;
    std::vector<uint32_t> keys(window_.columns.size());
    for (size_t place = 0; place < keys.size(); ++place) keys[place] = draw_key(bud, place);
    const auto last = keys.begin() +
                      std::max<ptrdiff_t>(std::llround(options_.column_share * static_cast<double>(keys.size())), 1) -
                      1;
    std::ranges::nth_element(keys, last);
    return *last;
  }

  /// A split's `column` is its place among the window's columns.
  std::vector<Split> best_splits(const std::vector<Bud>& buds, size_t summed) {
    const size_t columns = window_.columns.size();
    const size_t task_columns = std::clamp<size_t>(columns * summed / (4 * context_.pool().size()), 1, 16);
    const size_t groups = (columns + task_columns - 1) / task_columns;
    std::vector<std::optional<size_t>> siblings(summed);
    for (size_t b = summed; b < buds.size(); ++b) siblings[*buds[b].sibling] = b;
    std::vector<uint32_t> last_keys(buds.size());
    context_.pool().for_each(buds.size(), columns > 64 ? context_.pool().size() : 1,
                             [&](size_t b, unsigned) { last_keys[b] = last_drawn_key(buds[b]); });

    std::vector<Split> found(buds.size() * groups);
    context_.pool().for_each(summed * groups, context_.pool().size(), [&](size_t task, unsigned) {
      const size_t first = task / groups;
      const size_t group = task % groups;
      for (size_t place = columns * group / groups; place < columns * (group + 1) / groups; ++place) {
        const BinColumn& column = bins_[window_.columns[place]];
        const auto try_column = [&](size_t b) {
          if (draw_key(buds[b], place) > last_keys[b]) return;
          Split split = search_.best_split(column, histograms_.of(buds[b].slot, place), buds[b].total);
          split.column = static_cast<uint32_t>(place);
          if (split.gain > found[b * groups + group].gain) found[b * groups + group] = split;
        };
        histograms_.collect(first, place, column.bins);
        try_column(first);
        if (!siblings[first]) continue;
        PackedSums* rest = histograms_.of(buds[*siblings[first]].slot, place);
        std::transform(rest, rest + column.bins, histograms_.of(buds[first].slot, place), rest, std::minus());
        try_column(*siblings[first]);
      }
    });
    std::vector<Split> best;
    for (size_t b = 0; b < buds.size(); ++b)
      best.push_back(std::ranges::max(std::span(found).subspan(b * groups, groups), {}, &Split::gain));
    return best;
  }

  void split(const Bud& bud, const Split& best) {
    if (best.gain == 0) return histograms_.give_back(bud.slot);
    const auto left_node = static_cast<uint32_t>(tree_.nodes.size());
    Node& node = tree_.nodes[bud.node];
    node.left = left_node;
    const PackedSums left = search_.apply(best, bins_[window_.columns[best.column]],
                                          histograms_.of(bud.slot, best.column), bud.total, node, tree_);
    tree_.nodes.push_back(search_.leaf(left));
    tree_.nodes.push_back(search_.leaf(bud.total - left));
    if (static_cast<uint32_t>(std::bit_width(bud.path)) == options_.depth) return histograms_.give_back(bud.slot);

    Siblings& siblings = waiting_.emplace_back();
    siblings.buds = {Bud{left_node, 2 * bud.path, left}, Bud{left_node + 1, 2 * bud.path + 1, bud.total - left}};
    if (hessian_of(left) > hessian_of(bud.total - left)) std::swap(siblings.buds[0], siblings.buds[1]);
    // Parents leave half of the pool to the sweeps, and room for two siblings in any case.
    if (held_slots_ + 1 > std::min(histograms_.size() / 2, histograms_.size() - 2))
      return histograms_.give_back(bud.slot);
    siblings.parent_slot = bud.slot;
    ++held_slots_;
  }

  /// Numbers the nodes in a way that does not depend on the order of the sweeps.
  [[nodiscard]] Forest in_level_order() const {
    Forest ordered{.roots = {0}, .nodes = {tree_.nodes[0]}};
    for (size_t n = 0; n < ordered.nodes.size(); ++n) {
      const Node node = ordered.nodes[n];
      if (node.is_leaf()) continue;
      ordered.nodes[n].left = static_cast<uint32_t>(ordered.nodes.size());
      ordered.nodes.insert(ordered.nodes.end(), {tree_.nodes[node.left], tree_.nodes[node.left + 1]});
      if (!node.tests_set()) continue;
      ordered.nodes[n].categories = ordered.add_set(bins_.first_of(node.input).bins,
                                                    [&](uint32_t slot) { return tree_.sends_slot_right(node, slot); });
    }
    return ordered;
  }

  Context& context_;
  const TreeOptions& options_;
  const Bins& bins_;
  const Window& window_;
  const SplitSearch& search_;
  const uint64_t seed_;
  Histograms& histograms_;
  Forest tree_;
  std::vector<Siblings> waiting_;
  size_t held_slots_ = 0;
};

}  // namespace

Forest grow_tree(Context& context, const TreeOptions& options, const Bins& bins, const Window& window,
                 const SplitSearch& search, uint64_t seed, Histograms& histograms) {
  return TreeGrower(context, options, bins, window, search, seed, histograms).grow();
}

}  // namespace headrace::trees
