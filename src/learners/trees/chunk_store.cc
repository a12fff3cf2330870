#include "learners/trees/chunk_store.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/kernels.h"

namespace headrace::trees {
namespace {

constexpr size_t kMaxChunkBytes = 4 * kMiB;
constexpr size_t kMaxChunkRows = 16384;
/// A small table has at least this many chunks, so that threads can share them.
constexpr size_t kMinChunks = 8;
constexpr size_t kDerivativeBytes = 2 * sizeof(float) + 1;
/// Chunks that do not stay in memory go through this many frames for each thread.
constexpr size_t kStreamingFrames = 8;
constexpr const char* kRowsOwner = "binned rows";

}  // namespace

ChunkLayout::ChunkLayout(uint64_t table_rows, size_t columns, const Target& target, bool has_start)
    : has_lists_(target.task == Task::kRanking), has_exposures_(!target.exposure.empty()) {
  const size_t outputs = target.outputs();
  const size_t start_bytes = has_start ? outputs * sizeof(float) : 0;
  const size_t row_bytes =
      columns + label_columns() * sizeof(float) + start_bytes + outputs * (sizeof(float) + kDerivativeBytes);
  capacity_ = std::min(fit_cells(kMaxChunkBytes, row_bytes, kTileRows, kMaxChunkRows),
                       fit_cells(table_rows, kMinChunks, 8 * kTileRows, kMaxChunkRows));
  if (has_lists_) capacity_ = std::max(capacity_, kMaxListRows);
  stride_ = capacity_ + (capacity_ > 2 * kTileRows ? kTileRows : 0);
  const auto add_part = [&](size_t bytes) { offsets_.push_back(offsets_.back() + bytes); };
  add_part(columns * stride_);
  add_part(capacity_ * label_columns() * sizeof(float));
  add_part(capacity_ * start_bytes);
  add_part(capacity_ * outputs * sizeof(float));
  for (size_t k = 0; k < outputs; ++k) add_part(capacity_ * kDerivativeBytes);
}

Frame::Frame(ChunkStore& store, Reservation memory)
    : store_(store), reservation_(std::move(memory)), memory_(store.layout_.bytes()), states_(store.layout_.parts()) {}

Chunk& Frame::chunk() const { return store_.chunks_[id_]; }

std::span<std::byte> Frame::bytes_of(size_t part) const {
  const ChunkLayout& layout = store_.layout_;
  return memory_.span().subspan(layout.offset(part), layout.offset(part + 1) - layout.offset(part));
}

std::byte* Frame::open(size_t part, Access access) {
  const std::scoped_lock lock(mutex_);
  State& state = states_[part];
  if (state == State::kAbsent && access != Access::kReplace && chunk().address != Chunk::kNotStored) {
    const InStage stage("cache");
    store_.file_.read(chunk().address + store_.layout_.offset(part), bytes_of(part));
    state = State::kStored;
  }
  if (access != Access::kRead) state = State::kChanged;
  return bytes_of(part).data();
}

Outputs Frame::floats(size_t part, size_t columns, Access access) {
  return {reinterpret_cast<float*>(open(part, access)), store_.layout_.capacity(), columns};
}

Features Frame::labels(Access access) {
  const ChunkLayout& layout = store_.layout_;
  const Outputs columns = floats(ChunkLayout::kLabels, layout.label_columns(), access);
  return {.rows = chunk().rows,
          .labels = columns[0],
          .weights = columns[1],
          .exposures = layout.has_exposures() ? columns[2] : nullptr,
          .list_starts = layout.has_lists() ? columns[2] : nullptr};
}

Outputs Frame::start(Access access) { return floats(ChunkLayout::kStart, store_.layout_.outputs(), access); }
Outputs Frame::margins(Access access) { return floats(ChunkLayout::kMargins, store_.layout_.outputs(), access); }

Derivatives Frame::derivatives(size_t output, Access access) {
  const Outputs columns = floats(ChunkLayout::kFirstDerivatives + output, 2, access);
  return {columns[0], columns[1], reinterpret_cast<uint8_t*>(columns[2])};
}

void Frame::forget_derivatives() {
  std::fill(states_.begin() + ChunkLayout::kFirstDerivatives, states_.end(), State::kAbsent);
}

void Frame::store() {
  if (std::ranges::count(states_, State::kChanged) == 0) return;
  const InStage stage("cache");
  const bool is_new = chunk().address == Chunk::kNotStored;
  if (is_new) chunk().address = store_.file_.append(memory_.span());
  for (size_t part = 0; part < states_.size(); ++part) {
    if (states_[part] != State::kChanged) continue;
    if (!is_new) store_.file_.overwrite(chunk().address + store_.layout_.offset(part), bytes_of(part));
    states_[part] = State::kStored;
  }
}

std::vector<RowRange> cut_frames(std::span<Frame* const> frames, size_t count) {
  constexpr size_t kMinTiles = 1024 / kTileRows;
  std::vector<RowRange> ranges;
  for (Frame* frame : frames) {
    const size_t rows = frame->chunk().rows;
    const size_t tiles = (rows + kTileRows - 1) / kTileRows;
    const size_t parts = std::clamp<size_t>(tiles / kMinTiles, 1, (count + frames.size() - 1) / frames.size());
    for (size_t p = 0; p < parts; ++p) {
      const size_t first = tiles * p / parts * kTileRows;
      ranges.push_back({frame, first, std::min(tiles * (p + 1) / parts * kTileRows, rows) - first});
    }
  }
  return ranges;
}

ChunkStore::ChunkStore(Context& context, ChunkLayout layout, uint64_t table_rows)
    : context_(context),
      layout_(std::move(layout)),
      table_rows_(table_rows),
      file_(context),
      reclaimer_(context.budget(), MemoryBudget::Reclaimer::Kind::kCache, [this] { release_memory(); }) {}

uint32_t ChunkStore::add_chunk() {
  chunks_.emplace_back();
  frame_of_.push_back(nullptr);
  return static_cast<uint32_t>(chunks_.size() - 1);
}

uint64_t ChunkStore::rows_in(std::span<const uint32_t> ids) const {
  uint64_t rows = 0;
  for (const uint32_t id : ids) rows += chunks_[id].rows;
  return rows;
}

Frame* ChunkStore::try_add_frame() {
  MemoryBudget& budget = context_.budget();
  // Frames beyond those that the threads need leave room for the other stages, and for the forest to grow.
  const uint64_t threads = context_.pool().size();
  const uint64_t keep_free = frames_.size() < threads ? 0 : std::max(budget.limit() / 16, 4 * threads * kMiB);
  std::optional<Reservation> memory = frames_.empty() ? budget.reserve(layout_.bytes(), kRowsOwner)
                                                      : budget.try_reserve(layout_.bytes(), keep_free, kRowsOwner);
  is_full_ = !memory;
  if (!memory) return nullptr;
  Frame* frame = frames_.emplace_back(std::make_unique<Frame>(*this, std::move(*memory))).get();
  // Otherwise the thread that bins the first rows would wait for a new page in every column, and many others for it.
  constexpr uint64_t kManyThreads = 8;
  if (threads < kManyThreads) return frame;
  context_.pool().for_each_range(layout_.bytes(), 32 * kKiB, [&](size_t first, size_t count) {
    touch_pages(frame->memory_.span().subspan(first, count));
  });
  return frame;
}

void ChunkStore::for_each_batch(std::span<const uint32_t> ids,
                                const std::function<void(std::span<Frame* const>)>& visit) {
  ++uses_;
  std::vector<Frame*> batch;
  std::vector<uint32_t> absent;
  for (const uint32_t id : ids) {
    if (Frame* frame = frame_of_[id] == nullptr ? try_add_frame() : nullptr) {
      frame->id_ = id;
      frame_of_[id] = frame;
    }
    if (frame_of_[id] == nullptr) {
      absent.push_back(id);
      continue;
    }
    batch.push_back(frame_of_[id]);
    batch.back()->last_use_ = uses_;
  }

  std::span<const uint32_t> left = absent;
  if (!left.empty()) {
    std::vector<Frame*> unused;
    for (const std::unique_ptr<Frame>& frame : frames_) {
      if (frame->last_use_ < uses_) unused.push_back(frame.get());
    }
    std::ranges::stable_sort(unused, {}, &Frame::last_use_);
    unused.resize(std::min(unused.size(), left.size()));
    reassign(unused, left.first(unused.size()));
    left = left.subspan(unused.size());
    batch.insert(batch.end(), unused.begin(), unused.end());
  }
  if (!batch.empty()) visit(batch);

  // The rest go through the same few frames, so that all other chunks are still there for the next sweep.
  while (!left.empty()) {
    context_.check_cancelled();
    const auto reused =
        std::span(batch).last(std::min({batch.size(), left.size(), kStreamingFrames * context_.pool().size()}));
    reassign(reused, left.first(reused.size()));
    left = left.subspan(reused.size());
    visit(reused);
  }
}

void ChunkStore::reassign(std::span<Frame* const> frames, std::span<const uint32_t> ids) {
  store_all(frames);
  for (size_t i = 0; i < frames.size(); ++i) {
    Frame& frame = *frames[i];
    frame_of_[frame.id_] = nullptr;
    frame_of_[ids[i]] = &frame;
    frame.id_ = ids[i];
    frame.last_use_ = uses_;
    std::ranges::fill(frame.states_, Frame::State::kAbsent);
  }
}

void ChunkStore::store_all(std::span<Frame* const> frames) {
  try {
    // Threads gain nothing here, since writes to one file take turns.
    for (Frame* frame : frames) frame->store();
  } catch (const Error& error) {
    if (error.code() != ScratchFile::kNoSpace) throw;
    const std::string message = error.what();
    throw Error(
        error.kind(), error.code(),
        formatted("the binned rows do not fit in memory, and there is {}", message.substr(0, message.find('\n'))),
        formatted("They take {}. Point [--cache-dir] or TMPDIR at a disk that has that much free, or pass a larger "
                  "[--memory], or [--sample]."_msg,
                  format_bytes(expected_bytes())));
  }
}

void ChunkStore::store_ahead() {
  if (!is_full_) return;
  Frame* oldest = std::ranges::min_element(frames_, {}, &Frame::last_use_)->get();
  if (oldest->last_use_ < uses_) store_all({&oldest, 1});
}

void ChunkStore::forget_derivatives() {
  for (const std::unique_ptr<Frame>& frame : frames_) frame->forget_derivatives();
}

void ChunkStore::forget_margins() {
  for (Chunk& chunk : chunks_) chunk.generation = 0;
}

void ChunkStore::release_memory() {
  while (!frames_.empty()) {
    Frame* frame = frames_.back().get();
    store_all({&frame, 1});
    frame_of_[frame->id_] = nullptr;
    frames_.pop_back();
  }
}

}  // namespace headrace::trees
