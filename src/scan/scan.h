#pragma once

#include <functional>
#include <optional>

#include "prep/binder.h"
#include "runtime/worker_states.h"
#include "scan/dataset.h"

namespace headrace {

class Feed;
class Gpu;

/// Training rows have their own type, so a learner cannot ask for test rows.
enum class TrainingRows : uint8_t { kAll, kFit, kValidation };

/// One trip over training rows.
struct Pass {
  std::string name;  ///< For the progress display.
  TrainingRows rows = TrainingRows::kAll;
  std::optional<uint64_t> shuffle_seed;  ///< Without one, rows come in file order.
  Gpu* gpu = nullptr;  ///< If it is set, the windows are in that GPU's memory, and may not be filled yet.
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
  ~Scan();

  /// Starts after `windows_done` windows, to resume a pass.
  void run(const Pass& pass, uint64_t windows_done, const Consumer& consume);
  /// Just the rows from `first` up to `end`, in an order of the pass that is the same for every such call.
  void run_stretch(const Pass& pass, uint64_t first, uint64_t end, const Consumer& consume);
  void run_test_rows(const Consumer& consume, std::optional<uint64_t> shuffle_seed = {});
  /// From now on, validation rows come only in passes that measure them: those of just them, in file order.
  void spare_validation() { spares_validation_ = true; }

  [[nodiscard]] Dataset& dataset() const { return dataset_; }
  [[nodiscard]] static uint64_t rows_in(const Pass& pass, bool spares_validation, const RowCounts& rows);
  [[nodiscard]] size_t window_rows() const { return window_rows_ + kMaxBlockRows; }
  /// The memory that a scan takes on one thread.
  [[nodiscard]] static uint64_t bytes(const Dataset& dataset, const FeatureShape& shape);

 private:
  struct BlockRef {
    uint32_t partition;  ///< In the open span.
    uint32_t block;
    uint32_t first_row;  ///< In its partition.
    uint32_t rows;       ///< That the pass selects.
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
  /// Gets a block's place in its window. Null if it is damaged.
  using BlockReader = std::function<const Block*(size_t, unsigned worker)>;

  /// Where a window's rows and sparse values go.
  struct Layout {
    Layout(const Window& window, std::optional<uint64_t> seed, size_t run_rows);
    [[nodiscard]] std::span<const uint32_t> starts_of(size_t block) const {
      return std::span(starts).subspan(first_run[block], first_run[block + 1] - first_run[block]);
    }

    size_t granule;
    size_t rows = 0;
    std::vector<uint32_t> starts;
    std::vector<size_t> first_run{0};
    std::vector<size_t> first_value{0};
  };

  void scan(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
            const Consumer& consume);
  [[nodiscard]] std::vector<std::vector<uint32_t>> plan_spans(Sides sides, std::optional<uint64_t> seed) const;
  [[nodiscard]] std::vector<Window> plan_windows(Sides sides, std::optional<uint64_t> seed) const;
  void open_span(const std::vector<uint32_t>& span);
  /// Judges by the open span whether the page cache is of any use.
  void choose_reading();
  Features load(const Window& window, const Window* next, Sides sides, std::optional<uint64_t> seed, size_t granule);
  /// Both fill `worker`.
  const Block& read_block(const BlockRef& ref, Worker& worker);
  RowList select_rows(const BlockRef& ref, Sides sides, Worker& worker) const;
  void feed(const Window& window, Sides sides, const Layout& layout, const BlockReader& read);

  Context& context_;
  Dataset& dataset_;
  const Transforms& transforms_;
  const LabelBinding labels_;
  size_t window_rows_;
  Reservation memory_;
  FeatureBuffer buffer_;
  WorkerStates<Worker> workers_;
  std::unique_ptr<Feed> feed_;
  Gpu* gpu_ = nullptr;  ///< Where the windows of the current pass go. It is null for the host.
  bool spares_validation_ = false;
  std::vector<uint32_t> span_;
  std::vector<OpenPartition> open_;
  /// Set while the buffer, or with `true` the feed, holds all the rows of these sides in file order, as it does when
  /// the data is small.
  std::optional<std::pair<Sides, bool>> resident_;
};

}  // namespace headrace
