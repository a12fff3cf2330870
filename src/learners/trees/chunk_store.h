// Holds the binned training rows, and what boosting keeps for each: in memory as far as the budget allows, and
// otherwise in a scratch file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <map>
#include "data/features.h"
#include "data/outputs.h"
#include "prep/target.h"
#include "runtime/os/pages.h"
#include "runtime/scratch_file.h"

namespace headrace::trees {

/// The layout of a chunk of rows. Its parts are read and written separately.
class ChunkLayout {
 public:
  /// The parts. Each output has a part for its derivatives.
  enum Part : uint8_t { kBins, kLabels, kStart, kMargins, kFirstDerivatives };

  /// `has_start` says whether rows have margins of their own before the first tree.
  ChunkLayout(uint64_t table_rows, size_t columns, const Target& target, bool has_start);

  [[nodiscard]] size_t capacity() const { return capacity_; }
  /// The distance between two columns of bins. The padding keeps a tile's columns in different sets of the CPU's cache.
  [[nodiscard]] size_t stride() const { return stride_; }
  [[nodiscard]] bool has_lists() const { return has_lists_; }
  [[nodiscard]] bool has_exposures() const { return has_exposures_; }
  [[nodiscard]] size_t label_columns() const { return has_lists_ || has_exposures_ ? 3 : 2; }
  [[nodiscard]] bool has_start() const { return offset(kMargins) > offset(kStart); }
  [[nodiscard]] size_t outputs() const { return parts() - kFirstDerivatives; }
  [[nodiscard]] size_t parts() const { return offsets_.size() - 1; }
  [[nodiscard]] size_t offset(size_t part) const { return offsets_[part]; }
  [[nodiscard]] size_t bytes() const { return offsets_.back(); }

 private:
  bool has_lists_;
  bool has_exposures_;
  size_t capacity_;
  size_t stride_;
  std::vector<size_t> offsets_{0};
};

/// A row of the sample that is measured.
struct TaggedRow {
  uint32_t row = 0;  ///< Its place in its chunk.
  float tag = 0;
};

/// The tagged rows of each chunk that has some.
using TaggedRows = std::map<uint32_t, std::vector<TaggedRow>>;

struct Chunk {
  static constexpr uint64_t kNotStored = UINT64_MAX;

  uint32_t rows = 0;
  uint32_t trees = 0;       ///< The margins include the trees before this one.
  uint32_t generation = 0;  ///< The margins are those of this generation of the forest. It is 0 if there are none.
  uint64_t address = kNotStored;
};

/// One output's gradients and Hessians, and which rows the round has dropped, as `TreeKernels::draw_rows` writes them.
struct Derivatives {
  float* gradients;
  float* hessians;
  uint8_t* dropped;
};

enum class Access : uint8_t { kRead, kChange, kReplace };

class ChunkStore;

/// The memory that holds one chunk. A part is read from disk when it is first asked for. Thread-safe.
class Frame {
 public:
  Frame(ChunkStore& store, Reservation memory);

  [[nodiscard]] uint32_t id() const { return id_; }
  [[nodiscard]] Chunk& chunk() const;

  [[nodiscard]] uint8_t* bins(Access access) { return reinterpret_cast<uint8_t*>(open(ChunkLayout::kBins, access)); }
  /// Returns the rows' labels, weights, and any exposures or starts of lists. It has no features.
  [[nodiscard]] Features labels(Access access);
  [[nodiscard]] Outputs start(Access access);
  [[nodiscard]] Outputs margins(Access access);
  [[nodiscard]] Derivatives derivatives(size_t output, Access access);
  /// Spares the derivatives from being written to disk.
  void forget_derivatives();

 private:
  friend class ChunkStore;
  enum class State : uint8_t { kAbsent, kStored, kChanged };

  [[nodiscard]] std::byte* open(size_t part, Access access);
  [[nodiscard]] Outputs floats(size_t part, size_t columns, Access access);
  [[nodiscard]] std::span<std::byte> bytes_of(size_t part) const;
  /// Writes whatever has changed to the scratch file.
  void store();

  ChunkStore& store_;
  Reservation reservation_;
  Pages<std::byte> memory_;
  std::mutex mutex_;
  std::vector<State> states_;
  uint32_t id_ = 0;
  uint64_t last_use_ = 0;
};

/// Some rows of a frame's chunk. They start at a whole tile.
struct RowRange {
  Frame* frame;
  size_t first;
  size_t rows;
};

/// Cuts the frames into about `count` ranges, or into whole frames if those are more.
[[nodiscard]] std::vector<RowRange> cut_frames(std::span<Frame* const> frames, size_t count);

class ChunkStore {
 public:
  /// `table_rows` is the number of rows that will be added.
  ChunkStore(Context& context, ChunkLayout layout, uint64_t table_rows);

  [[nodiscard]] const ChunkLayout& layout() const { return layout_; }
  [[nodiscard]] uint32_t add_chunk();
  [[nodiscard]] const Chunk& operator[](uint32_t id) const { return chunks_[id]; }

  [[nodiscard]] uint64_t rows_in(std::span<const uint32_t> ids) const;
  [[nodiscard]] uint64_t expected_bytes() const { return (table_rows_ / layout_.capacity() + 2) * layout_.bytes(); }

  /// Gives these chunks frames, as many at a time as fit. Their order depends on the budget. `visit` must not reserve.
  void for_each_batch(std::span<const uint32_t> ids, const std::function<void(std::span<Frame* const>)>& visit);
  /// If the next new chunk will take the frame of another, stores that one now. One thread may call it during a
  /// `visit`, beside those that work on the batch.
  void store_ahead();
  /// Spares the derivatives from being written to disk, once their round is over.
  void forget_derivatives();
  void forget_margins();
  /// Moves everything to disk.
  void release_memory();

 private:
  friend class Frame;

  [[nodiscard]] Frame* try_add_frame();
  /// Stores what `frames` hold, and gives them to the chunks `ids`.
  void reassign(std::span<Frame* const> frames, std::span<const uint32_t> ids);
  void store_all(std::span<Frame* const> frames);

  Context& context_;
  const ChunkLayout layout_;
  const uint64_t table_rows_;
  ScratchFile file_;
  std::vector<Chunk> chunks_;
  std::vector<Frame*> frame_of_;  ///< For each chunk, its frame or null.
  std::vector<std::unique_ptr<Frame>> frames_;
  uint64_t uses_ = 0;
  bool is_full_ = false;  ///< The budget refused the last frame.
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace::trees
