#pragma once

#include <string_view>
#include <vector>

#include "runtime/pages.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Sorts any number of 64-bit keys, through scratch space where the budget has no room for them.
class ExternalSort {
 public:
  /// Takes half of what the budget has to spare, up to the room for `keys`.
  ExternalSort(Context& context, uint64_t keys, std::string_view purpose);

  void add(uint64_t key) {
    if (size_ == buffer_.size()) spill();
    buffer_[size_++] = key;
  }
  /// Visits every key in rising order. It can be called again.
  void ascend(const std::function<void(uint64_t)>& visit);

 private:
  struct Run {
    uint64_t address;
    size_t size;
  };

  std::vector<std::span<uint64_t>> sort_buffer();
  void spill();

  Context& context_;
  Reservation memory_;
  Pages<uint64_t> buffer_;
  size_t size_ = 0;
  ScratchFile scratch_;
  std::vector<Run> runs_;
};

}  // namespace headrace
