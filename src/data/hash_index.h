#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace headrace {

/// A set of category hashes, sparse enough that nearly every lookup ends at its first probe. It always contains 0,
/// the missing category.
class HashIndex {
 public:
  [[nodiscard]] bool contains(uint32_t hash) const { return hash == 0 || slots_[probe(hash)] == hash; }
  /// A quick membership test that may give false negatives, but never false positives.
  [[nodiscard]] bool surely_contains(uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    return std::min(slots_[hash & mask] ^ hash, slots_[(hash + 1) & mask] ^ hash) == 0;
  }

  /// Returns the hash table, whose size is a power of two. Most members are at their hash modulo that size.
  [[nodiscard]] const std::vector<uint32_t>& slots() const { return slots_; }

  /// Returns whether `hash` was new.
  bool insert(uint32_t hash) {
    if (contains(hash)) return false;
    members_.push_back(hash);
    if (members_.size() * 4 > slots_.size()) {
      slots_.assign(slots_.size() * 2, 0);
      // Frequent values tend to come first, and so keep the first choice of slot.
      for (const uint32_t member : members_) slots_[probe(member)] = member;
    }
    slots_[probe(hash)] = hash;
    return true;
  }

 private:
  [[nodiscard]] size_t probe(uint32_t hash) const {
    size_t slot = hash & (slots_.size() - 1);
    while (slots_[slot] != hash && slots_[slot] != 0) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(64);
  std::vector<uint32_t> members_;
};

}  // namespace headrace
