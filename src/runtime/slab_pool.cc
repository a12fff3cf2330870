#include "runtime/slab_pool.h"

namespace headrace {

std::optional<SlabPool::Slab> SlabPool::try_take(uint64_t keep_free) {
  if (const std::scoped_lock lock(mutex_); !spare_.empty()) {
    Slab slab = std::move(spare_.back());
    spare_.pop_back();
    return slab;
  }
  std::optional<Reservation> memory = budget_.try_reserve(kSlabBytes, keep_free, purpose_);
  if (!memory) return std::nullopt;
  return Slab{std::move(*memory), Pages<std::byte>(kSlabBytes)};
}

void SlabPool::give_back(Slab slab) {
  const std::scoped_lock lock(mutex_);
  spare_.push_back(std::move(slab));
}

void SlabPool::clear() {
  const std::scoped_lock lock(mutex_);
  spare_.clear();
}

}  // namespace headrace
