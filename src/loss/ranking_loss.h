#pragma once

#include <cmath>
#include "loss/loss.h"

namespace headrace {

/// Returns what a row of this relevance adds to the discounted cumulative gain, at the top of its list.
inline double relevance_gain(double label) { return std::exp2(label) - 1; }
/// Returns the share of its gain that a row keeps at a rank, which counts from 0.
inline double rank_discount(size_t rank) { return 1 / std::log2(static_cast<double>(rank) + 2); }

/// LambdaRank (Burges et al., 2006). Its derivatives are those of a logistic loss on each pair of rows in a list,
/// weighted by how much NDCG would change if the two swapped places. The loss that it reports is 1 - NDCG, over the
/// whole list. It takes whole lists.
[[nodiscard]] LossHandle ranking_loss();

}  // namespace headrace
