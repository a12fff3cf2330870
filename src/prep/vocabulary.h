#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.h"

namespace headrace {

/// A minimal perfect hash of a feature's categories. It gives each hash its own index in [0, size), with two lookups
/// and no branch.
struct Vocabulary {
  std::vector<uint32_t> keys;
  std::vector<uint32_t> seeds;

  /// Builds the vocabulary of `hashes`, which must be distinct and sorted.
  [[nodiscard]] static Vocabulary of(std::span<const uint32_t> hashes);
  [[nodiscard]] bool empty() const { return keys.empty(); }
  [[nodiscard]] VocabularyView view(uint32_t ignored_bits = 0) const {
    return {keys.data(), static_cast<uint32_t>(keys.size()), seeds.data(), static_cast<uint32_t>(seeds.size()),
            ignored_bits};
  }
  void fields(auto& archive) { archive(keys, seeds); }
};

}  // namespace headrace
