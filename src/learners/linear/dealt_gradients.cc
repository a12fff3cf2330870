#include "learners/linear/dealt_gradients.h"

#include <algorithm>
#include <array>
#include <span>

namespace headrace {
namespace {

void copy_list(const SlotAmounts& from, const SlotAmounts& to) {
  std::copy_n(from.slots, from.size, to.slots);
  std::copy_n(from.amounts, from.size, to.amounts);
}

/// Writes the gradients to `room`, and calls `take` with what it holds whenever it is full, and at the end.
void list_gradients(const TermGradients& gradients, const SlotAmounts& room, const auto& take) {
  const auto [slots, amounts, capacity] = room;
  const float* derivatives = gradients.derivatives;
  const bool is_second = gradients.is_second;
  size_t size = 0;
  const auto make_room = [&] {
    if (size == capacity) take(room.slice(0, std::exchange(size, 0)));
  };
  if (gradients.term.kind == Term::Kind::kSparse && !is_second) {
    const SparseCell* cells = gradients.batch.sparse_column(gradients.term.index);
    for (size_t row = 0; row < gradients.batch.rows; ++row) {
      for (SparseCell rest = cells[row]; !rest.empty();) {
        make_room();
        const size_t count = std::min(rest.size(), capacity - size);
        vector_kernels().scale_values(rest.data(), count, derivatives[row], slots + size, amounts + size);
        rest = rest.subspan(count);
        size += count;
      }
    }
  } else {
    gradients.layout.for_each_value(gradients.term, gradients.batch, [&](size_t row, size_t slot, float value) {
      make_room();
      slots[size] = static_cast<uint32_t>(slot);
      amounts[size++] = derivatives[row] * value * (is_second ? value : 1);
    });
  }
  take(room.slice(0, size));
}

/// Halves `all` again and again, until each of `lists` has its share of the slots from `first` up to `end`.
void split_into(std::span<SlotAmounts> lists, const SlotAmounts& all, size_t first, size_t end,
                const SlotAmounts& scratch) {
  if (lists.size() == 1) {
    lists[0] = all;
    return;
  }
  const size_t half = lists.size() / 2;
  const size_t pivot = first + (end - first) * half / lists.size();
  const size_t low = vector_kernels().split_amounts(all, static_cast<uint32_t>(pivot), scratch);
  const SlotAmounts high = all.slice(low, all.size - low);
  copy_list(scratch.slice(0, high.size), high);
  split_into(lists.first(half), all.slice(0, low), first, pivot, scratch);
  split_into(lists.subspan(half), high, pivot, end, scratch);
}

}  // namespace

void TermGradients::for_each_list(const std::function<void(const SlotAmounts&)>& visit) const {
  constexpr size_t kRun = 2048;
  std::array<uint32_t, kRun> slots;
  std::array<float, kRun> amounts;
  const SlotAmounts room{slots.data(), amounts.data(), kRun};
  if (dealt == nullptr) return list_gradients(*this, room, visit);
  // Short lists are joined, since a visit prefetches only within its list.
  size_t size = 0;
  for (size_t chunk = 0; chunk < dealt->chunks(); ++chunk) {
    const SlotAmounts& list = dealt->list(bucket, chunk);
    if (size + list.size > kRun) visit(room.slice(0, std::exchange(size, 0)));
    if (list.size > kRun / 2 && size == 0) {
      visit(list);
    } else {
      copy_list(list, room.slice(size, list.size));
      size += list.size;
    }
  }
  visit(room.slice(0, size));
}

DealtGradients::DealtGradients(size_t capacity, size_t max_chunks, size_t buckets)
    : buffer_(capacity), buckets_(buckets), lists_(max_chunks * buckets) {}

uint64_t DealtGradients::bytes(size_t capacity, size_t max_chunks, size_t buckets) {
  return SlotAmountBuffer::bytes(capacity) + max_chunks * buckets * sizeof(SlotAmounts);
}

void DealtGradients::restart(size_t chunks) {
  chunks_ = chunks;
  used_ = 0;
  has_overflowed_ = false;
}

void DealtGradients::deal(const TermGradients& gradients, size_t chunk, size_t first_bucket, size_t buckets,
                          const SlotAmounts& scratch) {
  if (has_overflowed_) return;
  size_t size = 0;
  list_gradients(gradients, scratch.slice(0, kMaxChunkValues), [&](const SlotAmounts& list) { size += list.size; });
  const size_t start = used_.fetch_add(size);
  if (size > kMaxChunkValues || start + size > buffer_.all().size) {
    has_overflowed_ = true;
    return;
  }
  const SlotAmounts all = buffer_.all().slice(start, size);
  copy_list(scratch.slice(0, size), all);
  split_into(std::span(lists_).subspan(chunk * buckets_ + first_bucket, buckets), all, 0, gradients.term.size, scratch);
}

}  // namespace headrace
