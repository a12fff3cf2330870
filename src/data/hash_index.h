#pragma once

#include <cstdint>
#include <vector>

namespace headrace {

/// A set of category hashes, sparse enough that nearly every lookup ends at its first probe. It always contains 0,
/// the missing category.
class HashIndex {
 public:
  [[nodiscard]] bool contains(uint32_t hash) const { return hash == 0 || slots_[probe(hash)] == hash; }
  /// A quick test that may miss a member, but never claims a stranger.
  [[nodiscard]] bool surely_contains(uint32_t hash) const { return slots_[hash & (slots_.size() - 1)] == hash; }

  /// Returns whether `hash` was new.
  bool insert(uint32_t hash) {
    if (contains(hash)) return false;
    if (++size_ * 4 > slots_.size()) {
      std::vector<uint32_t> old(slots_.size() * 2);
      old.swap(slots_);
      for (const uint32_t member : old) {
        if (member != 0) slots_[probe(member)] = member;
      }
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
  size_t size_ = 0;
};

}  // namespace headrace
