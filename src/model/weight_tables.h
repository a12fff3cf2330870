// Helpers for the models that keep a weight or an embedding for each category.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/model.h"

namespace headrace {

/// Returns a copy of `items` in which the tables have grown as `parents` says. The tables begin at `starts`, have
/// `width` items for each slot, and had the sizes in `shape`. `starts` may list all tables once for each output.
template <class Item>
std::vector<Item> with_grown_tables(const std::vector<Item>& items, const std::vector<size_t>& starts, size_t width,
                                    const FeatureShape& shape, const std::vector<ParentSlots>& parents) {
  std::vector<Item> result;
  const Item* next = items.data();
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t table = i % parents.size();
    if (parents[table].empty()) continue;
    const Item* first = items.data() + starts[i];
    result.insert(result.end(), next, first);
    for (const size_t parent : parents[table])
      result.insert(result.end(), first + parent * width, first + (parent + 1) * width);
    next = first + shape.tables[table] * width;
  }
  result.insert(result.end(), next, items.data() + items.size());
  return result;
}

/// Stores a sum or a count below 2^42 in one byte, on a logarithmic scale. That is enough for an optimizer's state.
inline uint8_t pack_log_byte(float amount) {
  constexpr uint32_t kOne = 0x3f80'0000;  // A float's bits are close to its logarithm.
  return static_cast<uint8_t>(
      std::min<uint64_t>((uint64_t{std::bit_cast<uint32_t>(amount + 1) - kOne} * 6 + (1U << 22)) >> 23, 255));
}
inline float unpack_log_byte(uint8_t code) {
  return std::bit_cast<float>(0x3f80'0000U + static_cast<uint32_t>((uint64_t{code} << 23) / 6)) - 1;
}

/// Returns the share of its move that a parameter keeps, if an update's rows are `new_share` of all that it has seen.
/// Gradient steps are sized for learning from scratch, so their noise would pile up over many small updates.
inline float kept_share_of_move(double new_share) {
  constexpr double kShareOfFullStep = 1.0 / 30;
  return static_cast<float>(std::min(1.0, std::sqrt(new_share / kShareOfFullStep)));
}

/// Moves `weights` back towards `earlier`. Each packed AdaGrad sum belongs to `width` weights, and shows if the new
/// rows are a larger share of what these have seen, as they are for a new category.
inline void damp_weights(std::span<const float> earlier, std::span<const uint8_t> earlier_sums,
                         std::span<const uint8_t> sums, double new_share, size_t width, std::span<float> weights) {
  constexpr float kSumOfFewRows = 2;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == earlier[i]) continue;
    const float earlier_sum = unpack_log_byte(earlier_sums[i / width]);
    const float sum = unpack_log_byte(sums[i / width]);
    // Wrong labels have large gradients too, so only a weight that has seen few rows may claim a share of its own.
    const double own_share = sum > 0 ? std::min(1 - earlier_sum / sum, kSumOfFewRows / earlier_sum) : 0;
    weights[i] = std::lerp(earlier[i], weights[i], kept_share_of_move(std::max(new_share, own_share)));
  }
}

/// Reads a model's packed optimizer state, which has `size` items unless the model was loaded only to predict.
inline std::vector<uint8_t> load_optimizer_state(const Parts& parts, size_t size) {
  if (!parts.contains(kOptimizerStatePart)) return {};
  std::vector<uint8_t> state = parts.array<uint8_t>(kOptimizerStatePart);
  check_parameter_shapes(state.size() == size);
  return state;
}

}  // namespace headrace
