// Deals the gradients of sparse terms and crosses into buckets by their slots, so that several threads can share one
// term's update.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "learners/linear/linear_layout.h"

namespace headrace {

class DealtGradients;

/// What a backward step has to apply to one output's weights of a term, or to one bucket of them.
struct TermGradients {
  const LinearLayout& layout;
  const Term& term;
  const Features& batch;
  const float* derivatives;  ///< Each row's derivative of the loss by the output's margin.
  bool is_second = false;    ///< They are second derivatives, so the values count squared.
  /// If it is set, only the weights of its bucket `bucket` are meant.
  const DealtGradients* dealt = nullptr;
  size_t bucket = 0;
  bool is_first_bucket = true;

  /// Visits the product of each value and its row's derivative, in the rows' order.
  void for_each_list(const std::function<void(const SlotAmounts&)>& visit) const;
};

/// Owns the memory behind a SlotAmounts view.
class SlotAmountBuffer {
 public:
  explicit SlotAmountBuffer(size_t capacity) : slots_(capacity), amounts_(capacity) {}
  [[nodiscard]] static constexpr uint64_t bytes(size_t capacity) {
    return capacity * (sizeof(uint32_t) + sizeof(float));
  }
  [[nodiscard]] SlotAmounts all() const { return {slots_.data(), amounts_.data(), slots_.size()}; }

 private:
  Pages<uint32_t> slots_;
  Pages<float> amounts_;
};

/// The gradients of one batch. It is dealt in chunks of rows, so a bucket is a list for each chunk.
class DealtGradients {
 public:
  /// The most values that a term may have in one chunk.
  static constexpr size_t kMaxChunkValues = 1U << 15;
  static constexpr size_t kScratchValues = kMaxChunkValues + kGranule;

  DealtGradients(size_t capacity, size_t max_chunks, size_t buckets);
  [[nodiscard]] static uint64_t bytes(size_t capacity, size_t max_chunks, size_t buckets);

  /// Forgets the gradients, and expects this many chunks.
  void restart(size_t chunks);
  /// Deals a chunk's gradients into `buckets` buckets from `first_bucket` on, each a range of the term's slots.
  /// Thread-safe for different chunks. `scratch` must have room for kScratchValues.
  void deal(const TermGradients& gradients, size_t chunk, size_t first_bucket, size_t buckets,
            const SlotAmounts& scratch);

  /// Returns false if the batch had more values than there is room for.
  [[nodiscard]] bool is_complete() const { return !has_overflowed_; }
  [[nodiscard]] size_t chunks() const { return chunks_; }
  [[nodiscard]] const SlotAmounts& list(size_t bucket, size_t chunk) const { return lists_[chunk * buckets_ + bucket]; }

 private:
  const SlotAmountBuffer buffer_;
  const size_t buckets_;
  std::vector<SlotAmounts> lists_;
  size_t chunks_ = 0;
  std::atomic<size_t> used_ = 0;
  std::atomic<bool> has_overflowed_ = false;
};

}  // namespace headrace
