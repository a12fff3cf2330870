#include "prep/sketches.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/archive.h"
#include "data/cells.h"

namespace headrace {

size_t DistinctSketch::add(const Kernels& kernels, std::span<const uint32_t> hashes) {
  std::array<uint32_t, kMaxBlockRows + 64> candidates;
  const std::vector<uint32_t>& known = index_.slots();
  const Sifted sifted = kernels.sift(hashes.data(), hashes.size(), ceiling_, known.data(),
                                     static_cast<uint32_t>(known.size() - 1), candidates.data());
  for (const uint32_t hash : std::span(candidates).first(sifted.kept)) add(hash);
  return hashes.size() - sifted.missing;
}

void DistinctSketch::add_last(std::span<const uint32_t> hashes) {
  std::ranges::copy_if(hashes, std::back_inserter(hashes_), [&](uint32_t hash) { return !index_.contains(hash); });
}

void DistinctSketch::merge(const DistinctSketch& other) {
  capacity_ = std::min(capacity_, other.capacity_);
  ceiling_ = std::min(ceiling_, other.ceiling_);
  for (const uint32_t hash : other.hashes_) add(hash);
}

void DistinctSketch::finish() {
  prune();
  std::vector<uint64_t> keys(hashes_.begin(), hashes_.end());
  vector_kernels().sort_integers(keys.data(), keys.size());
  std::ranges::copy(keys, hashes_.begin());
  index_ = {};
}

double DistinctSketch::count() const {
  const auto kept = static_cast<double>(hashes_.size());
  return is_exact() ? kept : std::max(kept + 1, (kept - 1) * 0x1p32 / ceiling_);
}

void DistinctSketch::keep(uint32_t hash) {
  hashes_.push_back(hash);
  if (hashes_.size() < 2 * capacity_) return;
  prune_roughly();
  index_ = {};
  for (const uint32_t kept : hashes_) index_.insert(kept);
}

// Hashes are evenly spread, so a histogram can find, without sorting, a ceiling that keeps slightly more than
// `capacity_` of them.
void DistinctSketch::prune_roughly() {
  const int shift = std::max(static_cast<int>(std::bit_width(ceiling_)) - 8, 0);
  std::array<uint32_t, 257> counts{};
  for (const uint32_t hash : hashes_) ++counts[std::min(hash >> shift, 256U)];
  uint64_t bins = 0;
  for (uint64_t below = 0; bins < 256 && below <= capacity_; ++bins) below += counts[bins];
  ceiling_ = static_cast<uint32_t>(std::min<uint64_t>(ceiling_, (bins << shift) - 1));
  size_t kept = 0;
  for (const uint32_t hash : hashes_) {
    hashes_[kept] = hash;
    kept += hash <= ceiling_ ? 1 : 0;
  }
  hashes_.resize(kept);
  if (kept > capacity_ + capacity_ / 2) prune();
}

void DistinctSketch::prune() {
  std::erase_if(hashes_, [&](uint32_t hash) { return hash > ceiling_; });
  if (hashes_.size() <= capacity_) return;
  // Select in a copy, since the index is faster if the hashes stay in their order of arrival.
  std::vector<uint32_t> ranked = hashes_;
  std::ranges::nth_element(ranked, ranked.begin() + static_cast<ptrdiff_t>(capacity_ - 1));
  ceiling_ = ranked[capacity_ - 1];
  std::erase_if(hashes_, [&](uint32_t hash) { return hash > ceiling_; });
}

ptrdiff_t RowSample::admit(uint64_t priority) {
  if (heap_.size() < capacity_) {
    heap_.emplace_back(priority, heap_.size());
    cells_.resize(heap_.size() * columns_);
  } else {
    std::ranges::pop_heap(heap_);
    heap_.back().first = priority;
  }
  const size_t slot = heap_.back().second;
  std::ranges::push_heap(heap_);
  std::fill_n(&cells_[slot * columns_], columns_, kMissingNumber);
  return static_cast<ptrdiff_t>(slot);
}

void RowSample::merge(const RowSample& other, std::span<const size_t> indices) {
  expect_intact(other.columns_ == indices.size() && other.cells_.size() == other.size() * other.columns_,
                "a sample has the wrong shape");
  for (const auto& [priority, from] : other.heap_) {
    const ptrdiff_t slot = offer(priority);
    if (slot < 0) continue;
    for (size_t c = 0; c < indices.size(); ++c) set(slot, indices[c], other.cells_.at(from * other.columns_ + c));
  }
}

void RowSample::finish() { std::ranges::sort(heap_); }

std::vector<double> RowSample::column(size_t index) const {
  std::vector<double> values;
  values.reserve(size());
  for (const auto& [priority, slot] : heap_) values.push_back(cells_[slot * columns_ + index]);
  return values;
}

void OrderFreeSum::add(double term) {
  int exponent = 0;
  const double fraction = std::frexp(term, &exponent);
  mantissas_[exponent - 32] += static_cast<uint64_t>(std::ldexp(fraction, 32));
}

double OrderFreeSum::value() const {
  double sum = 0;
  for (const auto& [exponent, mantissa] : mantissas_) sum += std::ldexp(static_cast<double>(mantissa), exponent);
  return sum;
}

Moments Moments::of(std::span<const double> values, std::span<const double> weights) {
  const auto weight_of = [&](size_t i) { return weights.empty() ? 1 : weights[i]; };
  Moments moments;
  for (size_t i = 0; i < values.size(); ++i) {
    moments.weight += weight_of(i);
    moments.mean += weight_of(i) * (values[i] - values[0]);
  }
  if (moments.weight == 0) return {};
  moments.mean = values[0] + moments.mean / moments.weight;
  for (size_t i = 0; i < values.size(); ++i) {
    moments.squares += weight_of(i) * (values[i] - moments.mean) * (values[i] - moments.mean);
  }
  return moments;
}

void Moments::merge(const Moments& other) {
  if (other.weight == 0) return;
  const double gap = other.mean - mean;
  const double share = other.weight / (weight + other.weight);
  squares += other.squares + gap * gap * weight * share;
  mean += gap * share;
  weight += other.weight;
}

double Moments::deviation() const { return weight > 0 ? std::sqrt(squares / weight) : 0; }

}  // namespace headrace
