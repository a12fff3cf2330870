#include "analyze/describe/value_counts.h"

#include <array>
#include <cmath>
#include <numbers>

#include "base/archive.h"

namespace headrace {
namespace {

/// How many values are kept once counts are no longer exact. The tables of several columns then fit in the L2 cache.
constexpr size_t kMaxFrequent = 1024;
constexpr size_t kMaxRegisters = 1U << 14;

}  // namespace

void DistinctCounter::merge(const DistinctCounter& other) {
  expect_intact(other.registers_.size() == registers_.size(), "two sketches differ in size");
  std::ranges::transform(registers_, other.registers_, registers_.begin(),
                         [](uint8_t a, uint8_t b) { return std::max(a, b); });
}

double DistinctCounter::count() const {
  const auto size = static_cast<double>(registers_.size());
  double sum = 0;
  for (const uint8_t longest : registers_) sum += longest == 0 ? 0 : std::ldexp(1.0, -longest);
  double empty = static_cast<double>(std::ranges::count(registers_, 0)) / size;
  if (empty == 1) return 0;
  sum += size * empty;
  for (double weight = size; empty > 1e-18; weight *= 2) {
    empty *= empty;
    sum += weight * empty;
  }
  return size * size / (2 * std::numbers::ln2) / sum;
}

double DistinctCounter::error() const {
  return kBoundStandardErrors * 1.04 / std::sqrt(static_cast<double>(registers_.size()));
}

void ValueCounts::add(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) add(key, 1);
  if (is_exact_) return;
  for (const uint64_t key : keys) distinct_.add(key);
}

void ValueCounts::merge(const ValueCounts& other) {
  if (!other.is_exact_) {
    stop_counting_exactly();
    distinct_.merge(other.distinct_);
    max_undercount_ += other.max_undercount_;
  }
  const std::vector<Item> added = other.items();
  for (const auto& [key, count] : added) add(key, count);
  if (is_exact_) return;
  for (const auto& [key, count] : added) distinct_.add(key);
}

void ValueCounts::finish() { slots_ = items(); }

std::vector<ValueCounts::Item> ValueCounts::items() const {
  std::vector<Item> items(slots_.size() + 1);
  size_t size = 0;
  for (const Item& item : slots_) {
    items[size] = item;
    size += item.count != 0 ? 1 : 0;
  }
  items.resize(size);
  items.shrink_to_fit();
  return items;
}

void ValueCounts::stop_counting_exactly() {
  if (!is_exact_) return;
  is_exact_ = false;
  distinct_ = DistinctCounter(std::clamp<size_t>(capacity_, 1024, kMaxRegisters));
  for (const auto& [key, count] : items()) distinct_.add(key);
}

void ValueCounts::make_room() {
  std::vector<Item> kept = items();
  const size_t frequent = std::min<size_t>(capacity_, kMaxFrequent);
  if (limit_ < (is_exact_ ? capacity_ : frequent)) {
    refill(kept, 2 * limit_);
    return;
  }
  stop_counting_exactly();
  // Subtracting 1 from every count usually frees enough slots, and avoids finding the median count.
  uint64_t taken = 1;
  const auto repeated = std::ranges::count_if(kept, [](const Item& item) { return item.count > 1; });
  if (static_cast<size_t>(repeated) > frequent / 2) {
    const auto middle = kept.begin() + static_cast<ptrdiff_t>(frequent / 2);
    std::ranges::nth_element(kept, middle, std::greater(), &Item::count);
    taken = middle->count;
  }
  max_undercount_ += taken;
  std::erase_if(kept, [&](const Item& item) { return item.count <= taken; });
  for (Item& item : kept) item.count -= taken;
  refill(kept, frequent);
}

void ValueCounts::refill(const std::vector<Item>& items, size_t limit) {
  const size_t slots = (limit <= kMaxFrequent ? 4 : 2) * limit;
  if (slots < slots_.size()) slots_ = {};
  slots_.assign(slots, {});
  shift_ = 64 - std::countr_zero(slots);
  limit_ = limit;
  size_ = items.size();
  for (const Item& item : items) slot_of(item.key) = item;
}

}  // namespace headrace
