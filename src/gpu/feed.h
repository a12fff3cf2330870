#pragma once

#include <atomic>

#include "base/text.h"
#include "gpu/gpu.h"
#include "prep/binder.h"

namespace headrace {

/// Copies blocks to a GPU in their stored encoding, without unused columns, and turns them into features there.
///
/// Blocks go in shipments, through two pinned staging buffers in turn: the host fills one while the copy stream sends
/// the other, and the compute stream still learns from the previous window.
class Feed {
 public:
  static constexpr size_t kStageBytes = 16 * kMiB;
  /// The GPU memory that a feed with the largest window usually needs.
  static constexpr size_t kUsualBytes = 2 * kStageBytes + 80 * kMiB;

  /// One block of a window.
  struct Parcel {
    BlockTier::Key key;
    size_t stored_bytes = 0;
    uint32_t rows = 0;  ///< The number of rows that the window takes from the block.
    bool takes_all = false;
    std::span<const uint32_t> starts;
    size_t first_value = 0;  ///< Where its sparse values go.
  };

  /// The callbacks that read a window's blocks. `block` and `rows` receive a parcel's index and a worker's index, on
  /// that worker's thread. Each result stays valid until that worker's next call.
  struct Supplier {
    std::function<const Block*(size_t, unsigned)> block;  ///< Returns null if the block cannot be read.
    std::function<RowList(size_t, unsigned)> rows;
    /// Returns how many workers may run, given the number of parcels.
    std::function<unsigned(size_t)> prepare_workers;
  };

  /// A window has at most `rows` rows and `sparse_values` values.
  Feed(Context& context, Gpu& gpu, const Transforms& transforms, const Schema& schema, const LabelBinding& labels,
       size_t rows, size_t sparse_values);

  /// Queues the work that fills the window, after the work that reads the previous window. It stops at a block that
  /// cannot be read.
  void load(std::span<const Parcel> parcels, size_t granule, const Supplier& supplier);
  /// Returns the first `rows` rows of the window. The pointers are into the GPU's memory.
  [[nodiscard]] Features window(size_t rows) const { return bind_.out.slice(0, rows); }

 private:
  struct Stage {
    Reservation memory;
    size_t bytes = 0;
    PinnedBytes host;
    DeviceBytes device;
    StreamMark sent;
    StreamMark bound;
  };

  [[nodiscard]] uint32_t column_for(const Schema& schema, const std::string& name);
  void plan_steps(const Transforms& transforms, const Schema& schema, const LabelBinding& labels);
  /// Returns the maximum bytes that a parcel takes in a stage, apart from its block.
  [[nodiscard]] static size_t order_bytes(const Parcel& parcel);
  [[nodiscard]] size_t block_bytes(const Parcel& parcel) const;
  Stage& next_stage(size_t bytes);
  /// Appends the block to the stage at `end`, and returns the bytes that it wrote.
  [[nodiscard]] std::span<std::byte> pack(const Block& block, const Stage& stage, std::atomic<size_t>& end) const;
  bool ship(std::span<const Parcel> parcels, size_t first, size_t bytes, const Supplier& supplier);

  Context& context_;
  Gpu& gpu_;
  GpuArrays arrays_;
  std::vector<size_t> columns_;  ///< The schema indices of the columns that are sent.
  Digest columns_digest_;
  SparseValue* values_;
  Bind bind_{};
  std::array<Stage, 2> stages_;
  size_t shipments_ = 0;
};

}  // namespace headrace
