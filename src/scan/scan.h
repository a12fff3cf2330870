#pragma once

#include <functional>
#include <optional>

#include "prep/binder.h"
#include "runtime/worker_states.h"
#include "scan/dataset.h"
#include "scan/grouped_rows.h"

namespace headrace {

class Feed;
class Gpu;

/// The training rows that a pass reads. This is a type of its own, so that a learner cannot ask for test rows.
enum class TrainingRows : uint8_t { kAll, kFit, kValidation };

/// One pass over training rows.
struct Pass {
  std::string name;  ///< The name that the progress display shows.
  TrainingRows rows = TrainingRows::kAll;
  std::optional<uint64_t> shuffle_seed;  ///< Without a seed, rows come in file order.
  Gpu* gpu = nullptr;  ///< If it is set, the windows are in that GPU's memory, and may not be filled yet.
  /// Give each row an id, which is a hash of its place in the table. It is the same for any transforms and any order.
  /// Lists and the windows of a GPU get none.
  bool identifies_rows = false;

  /// Each machine has a GPU of its own, so that is left out.
  void fields(auto& archive) { archive(name, rows, shuffle_seed, identifies_rows); }
};

/// Reads a dataset as windows of transformed rows, whose size and order follow from the data and the seed alone.
///
/// A shuffled pass visits spans of partitions, each about 2 GiB of blocks drawn from all files. Within a span it
/// shuffles the blocks, and mixes the rows of about 128 of them in each window (after CorgiPile, Xu et al., 2022).
///
/// With `LabelBinding::lists`, the first pass gathers the rows by their group, and every pass then reads those.
class Scan {
 public:
  /// Receives a window's rows, which stay valid until it returns, and the number of windows done, including this one.
  using Consumer = std::function<void(const Features&, uint64_t windows_done)>;

  Scan(Context& context, Dataset& dataset, const Transforms& transforms, const LabelBinding& labels);
  ~Scan();

  /// Runs a pass. To resume a pass, it skips the first `windows_done` windows.
  void run(const Pass& pass, uint64_t windows_done, const Consumer& consume);
  /// Reads only the rows from `first` up to `end`. Every such call orders the pass in the same way. Lists
  /// cannot be divided, so their range must be the whole pass.
  void run_row_range(const Pass& pass, uint64_t first, uint64_t end, const Consumer& consume);
  void run_test_rows(const Consumer& consume, std::optional<uint64_t> shuffle_seed = {});
  void run_test_row_range(std::optional<uint64_t> shuffle_seed, uint64_t first, uint64_t end, const Consumer& consume);
  /// From now on, validation rows come only in passes that measure them: unshuffled passes over kValidation.
  void hold_out_validation() { holds_out_validation_ = true; }

  [[nodiscard]] Dataset& dataset() const { return dataset_; }
  [[nodiscard]] static uint64_t rows_in(const Pass& pass, bool holds_out_validation, const RowCounts& rows);
  [[nodiscard]] size_t window_rows() const { return window_rows_ + kMaxBlockRows; }
  /// Returns the memory that a scan needs with one thread.
  [[nodiscard]] static uint64_t bytes(const Dataset& dataset, const FeatureShape& shape);

 private:
  struct BlockRef {
    uint32_t partition;  ///< An index into the open span.
    uint32_t block;
    uint32_t first_row;  ///< Counted from the start of the partition.
    uint32_t rows;       ///< The number of rows that the pass selects.
    uint32_t sparse_values;
  };

  struct Worker {
    Binder binder;
    Bytes buffer;
    Block stored;
    Block block;
    std::vector<uint16_t> rows;
  };

  /// A set of sides, with one bit for each Side.
  using Sides = unsigned;
  using Window = std::vector<BlockRef>;
  /// Reads the block at an index in the window. Returns null if the block is damaged.
  using BlockReader = std::function<const Block*(size_t, unsigned worker)>;

  /// Says which rows the current window holds, if it holds all rows of some sides in file order.
  struct ResidentRows {
    Sides sides;
    bool is_on_gpu;
    bool has_ids;

    bool operator==(const ResidentRows&) const = default;
  };

  /// Says where in the buffer each block of a window puts its rows and its sparse values.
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

  /// While a window is loaded, the next one's layout is made, and blocks of later ones are prefetched.
  struct NextWindow {
    const Window* window = nullptr;
    std::span<const Window> prefetched;
    std::optional<uint64_t> seed;
    std::optional<Layout>& layout;  ///< When a load starts, it holds that load's layout, if that has been made.
  };

  void scan(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
            const Consumer& consume);
  void scan_range(Sides sides, std::optional<uint64_t> seed, uint64_t first, uint64_t end, const Consumer& consume);
  void scan_lists(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
                  const Consumer& consume);
  [[nodiscard]] Features view(size_t rows) const;
  [[nodiscard]] std::vector<std::vector<uint32_t>> plan_spans(Sides sides, std::optional<uint64_t> seed) const;
  [[nodiscard]] std::vector<Window> plan_windows(Sides sides, std::optional<uint64_t> seed) const;
  void open_span(const std::vector<uint32_t>& span);
  /// Bypasses the page cache if the open span suggests that the dataset is far too large for it.
  void choose_reading();
  /// `next` is the window that will follow, if one will.
  Features load(const Window& window, Sides sides, std::optional<uint64_t> seed, size_t granule,
                const NextWindow& next);
  // The results of these two point into `worker`.
  const Block& read_block(const BlockRef& ref, Worker& worker);
  RowList select_rows(const BlockRef& ref, Sides sides, Worker& worker) const;
  void write_ids(const BlockRef& ref, RowList rows, const Placement& placement);
  void feed(const Window& window, Sides sides, const Layout& layout, const BlockReader& read);

  Context& context_;
  Dataset& dataset_;
  const Transforms& transforms_;
  const size_t dense_features_;
  const LabelBinding labels_;
  size_t window_rows_;
  Reservation memory_;
  FeatureBuffer buffer_;
  Pages<uint64_t> ids_;
  WorkerStates<Worker> workers_;
  std::optional<GroupedRows> grouped_;
  std::map<Side, std::vector<GroupedRows::Pile>> piles_;
  std::unique_ptr<Feed> feed_;
  Gpu* gpu_ = nullptr;  ///< The GPU that gets the current pass's windows, or null for the CPU.
  bool identifies_rows_ = false;
  bool holds_out_validation_ = false;
  std::vector<uint32_t> span_;
  std::vector<OpenPartition> open_;
  /// Set while the data is small enough to stay loaded, so that an unshuffled pass need not read it again.
  std::optional<ResidentRows> resident_;
};

}  // namespace headrace
