// The input pipeline by itself, for a training loop of the caller's own.
#pragma once

#include "headrace/observer.h"
#include "headrace/options.h"
#include "headrace/results.h"

namespace headrace {

/// A feature whose values are codes from 0 to `size` - 1.
struct CodedFeature {
  std::string name;
  uint32_t size = 0;
};

struct BatchLayout {
  TargetReport target;  ///< Its column is empty if there is no target.
  uint64_t rows = 0;    ///< This rank's.
  std::vector<std::string> dense;
  std::vector<CodedFeature> categories;
  std::vector<CodedFeature> sparse;  ///< Words and lists.
  uint64_t all_rows = 0;             ///< Of all ranks. No two ranks differ by more than one row.
};

/// Row r has the codes and values from `offsets[r]` up to `offsets[r + 1]`.
struct SparseRows {
  std::vector<int32_t> offsets;
  std::vector<int32_t> codes;
  std::vector<float> values;
};

/// Transformed rows in row-major order: some whole batches or, at the end of a pass, the remaining rows.
struct FeatureRows {
  size_t rows = 0;
  std::unique_ptr<float[]> dense;         // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first.
  std::unique_ptr<int32_t[]> categories;  // NOLINT(modernize-avoid-c-arrays)
  std::vector<SparseRows> sparse;
  std::vector<float> labels;  ///< A class's index, or the value. Empty without a target.
  std::vector<float> weights;
};

/// A source of batches from one side of a split, with transforms that were fitted on the training rows. It holds its
/// memory budget until it is destroyed.
class HEADRACE_API Batches {
 public:
  /// The budget has room for this many FeatureRows in the caller's hands.
  static constexpr size_t kMostHeld = 6;

  explicit Batches(const BatchOptions& options, const Observer& observer = {});
  ~Batches();

  [[nodiscard]] const BatchLayout& layout() const;
  /// Makes one pass. With an `epoch`, the rows are shuffled in an order that depends only on the epoch, the seed and
  /// the data. Otherwise they come in file order. If a pass throws, another can still be run.
  void run(std::optional<uint64_t> epoch, const std::function<void(FeatureRows)>& take);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
