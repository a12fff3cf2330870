#pragma once

#include <vector>

#include "runtime/pages.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Exact ranking scores of a binary classifier, for any number of rows, by an external sort.
class Ranking {
 public:
  /// Takes what the budget has to spare, up to the room for `rows`.
  Ranking(Context& context, uint64_t rows);

  void add(float score, bool positive, float weight);

  /// Calls `visit(score, positive weight, negative weight)` for each distinct score, the highest first.
  void descend(const std::function<void(float, double, double)>& visit);

  struct Areas {
    double roc = 0;
    double precision_recall = 0;  ///< Average precision.
  };
  /// NaN unless both classes occur.
  [[nodiscard]] Areas areas();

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
