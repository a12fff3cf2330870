#pragma once

#include <functional>
#include <optional>

#include "exec/dataset.h"
#include "prep/binder.h"

namespace headrace {

/// Training rows have their own type, so a learner cannot ask for test rows.
enum class TrainingRows : uint8_t { kAll, kFit, kValidation };

/// One trip over training rows.
struct Pass {
  std::string name;  ///< For the progress display.
  TrainingRows rows = TrainingRows::kAll;
  std::optional<uint64_t> shuffle_seed;  ///< Without one, rows come in file order.
};

/// Reads a dataset as windows of transformed rows, whose size and order follow from the data and the seed alone.
///
/// A shuffled pass visits spans of partitions, each about 2 GiB of blocks drawn from all files. Within a span it
/// shuffles the blocks, and mixes the rows of about 128 of them in each window (after CorgiPile, Xu et al., 2022).
class Scan {
 public:
  /// Gets a window's rows, which last until it returns, and the count of windows that this pass has then finished.
  using Consumer = std::function<void(const Features&, uint64_t windows_done)>;

  Scan(Context& context, Dataset& dataset, const Transforms& transforms, const LabelBinding& labels);

  /// Starts after `windows_done` windows, to resume a pass.
  void run(const Pass& pass, uint64_t windows_done, const Consumer& consume);
  void run_test_rows(const Consumer& consume);
  /// From now on, validation rows come only in passes that measure them: those of just them, in file order.
  void spare_validation() { spares_validation_ = true; }

  [[nodiscard]] size_t window_rows() const { return window_rows_ + kMaxBlockRows; }
  /// The memory that a scan takes on one thread.
  [[nodiscard]] static uint64_t bytes(const Dataset& dataset, const FeatureShape& shape);

 private:
  struct BlockRef {
    uint32_t partition;  ///< In the open span.
    uint32_t block;
    uint32_t rows;  ///< That the pass selects.
    uint32_t sparse_values;
  };

  struct Worker {
    Binder binder;
    Bytes buffer;
    Block stored;
    Block block;
    std::vector<uint16_t> rows;
  };

  /// A bit for each Side.
  using Sides = unsigned;
  using Window = std::vector<BlockRef>;

  void scan(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
            const Consumer& consume);
  [[nodiscard]] std::vector<std::vector<uint32_t>> plan_spans(Sides sides, std::optional<uint64_t> seed) const;
  [[nodiscard]] std::vector<Window> plan_windows(Sides sides, std::optional<uint64_t> seed) const;
  void open_span(const std::vector<uint32_t>& span);
  Features load(const Window& window, const Window* next, Sides sides, std::optional<uint64_t> seed, size_t granule);
  void load_block(const BlockRef& ref, Sides sides, const Placement& placement, SparseValue* values, Worker& worker);

  Context& context_;
  Dataset& dataset_;
  size_t window_rows_;
  Reservation memory_;
  Crew crew_;
  FeatureBuffer buffer_;
  std::vector<Worker> workers_;
  bool spares_validation_ = false;
  std::vector<uint32_t> span_;
  std::vector<OpenPartition> open_;
  /// Set while the buffer holds all the rows of these sides in file order, as it does when the data is small.
  std::optional<Sides> resident_;
};

}  // namespace headrace
