#include "kernels/record_sort.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"

namespace headrace {
namespace {

using RecordSize = uint32_t;

/// A segment has at most this size, unless it is one record.
constexpr size_t kSegmentBytes = 256 * kKiB;

bool sorts_before(ByteView a, ByteView b) {
  const int order = std::memcmp(a.data(), b.data(), std::min(a.size(), b.size()));
  return order != 0 ? order < 0 : a.size() < b.size();
}

/// Returns eight bytes of a record as a number that sorts as they do. Bytes past the end count as zero.
uint64_t word_of(ByteView record, size_t index) {
  uint64_t word = 0;
  const size_t first = std::min(index * sizeof(word), record.size());
  std::copy_n(record.data() + first, std::min(sizeof(word), record.size() - first),
              reinterpret_cast<std::byte*>(&word));
  return __builtin_bswap64(word);
}

/// Reads the records of one run.
class RunCursor {
 public:
  RunCursor(const ScratchFile& scratch, const RecordSort::Run& run) : scratch_(scratch), unread_(run) {
    bytes_.reserve(std::ranges::max(run, {}, &RecordSort::Segment::size).size);
  }

  [[nodiscard]] ByteView record() const { return record_; }

  /// Moves to the next record. Returns false if there is none.
  bool advance() {
    if (rest_.empty()) {
      if (unread_.empty()) return false;
      bytes_.resize(unread_.front().size);
      scratch_.read(unread_.front().address, bytes_);
      unread_ = unread_.subspan(1);
      if (!unread_.empty()) scratch_.prefetch(unread_.front().address, unread_.front().size);
      rest_ = bytes_;
    }
    record_ = rest_.subspan(sizeof(RecordSize), item_at<RecordSize>(rest_, 0));
    rest_ = rest_.subspan(sizeof(RecordSize) + record_.size());
    return true;
  }

 private:
  const ScratchFile& scratch_;
  std::span<const RecordSort::Segment> unread_;
  Bytes bytes_;
  ByteView rest_;
  ByteView record_;
};

}  // namespace

RecordSort::RunWriter::RunWriter(RecordSort& sort, size_t buffer_bytes)
    : sort_(sort), buffer_((std::min<size_t>(buffer_bytes, UINT32_MAX) - kSegmentBytes) / sizeof(Entry)) {}

void RecordSort::RunWriter::add(ByteView record) {
  const auto fits = [&] {
    return used_bytes_ + record.size() + (entries_ + 1) * sizeof(Entry) <= buffer_.span().size_bytes();
  };
  if (!fits()) spill();
  if (!fits()) {
    runs_.push_back(sort_.write_run([&](const Visitor& write) { write(record); }));
    return;
  }
  std::ranges::copy(record, std::as_writable_bytes(buffer_.span()).subspan(used_bytes_).begin());
  ++entries_;
  buffer_[buffer_.size() - entries_] = {word_of(record, 0), word_of(record, 1), static_cast<uint32_t>(used_bytes_),
                                        static_cast<uint32_t>(record.size())};
  used_bytes_ += record.size();
}

void RecordSort::RunWriter::spill() {
  if (entries_ == 0) return;
  const auto record_of = [bytes = std::as_bytes(buffer_.span())](const Entry& entry) {
    return bytes.subspan(entry.offset, entry.size);
  };
  const std::span entries = buffer_.span().last(entries_);
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    if (a.first_word != b.first_word) return a.first_word < b.first_word;
    if (a.second_word != b.second_word) return a.second_word < b.second_word;
    return sorts_before(record_of(a), record_of(b));
  });
  runs_.push_back(sort_.write_run([&](const Visitor& write) {
    for (const Entry& entry : entries) write(record_of(entry));
  }));
  used_bytes_ = 0;
  entries_ = 0;
}

void RecordSort::RunWriter::commit() {
  spill();
  const std::scoped_lock lock(sort_.mutex_);
  std::ranges::move(runs_, std::back_inserter(sort_.runs_));
  runs_.clear();
}

RecordSort::Run RecordSort::write_run(const std::function<void(const Visitor&)>& produce) {
  Run run;
  Bytes segment;
  const auto end_segment = [&] {
    if (!segment.empty()) run.push_back({scratch_.append(segment), segment.size()});
    segment.clear();
    context_.check_cancelled();
  };
  produce([&](ByteView record) {
    const std::array size{static_cast<RecordSize>(record.size())};
    if (segment.size() + sizeof(size) + record.size() > kSegmentBytes) end_segment();
    segment.reserve(std::max(kSegmentBytes, sizeof(size) + record.size()));
    for (const ByteView part : {ByteView(std::as_bytes(std::span(size))), record})
      segment.insert(segment.end(), part.begin(), part.end());
  });
  end_segment();
  return run;
}

uint64_t RecordSort::bytes_per_run() const {
  uint64_t bytes = kSegmentBytes;
  for (const Run& run : runs_) bytes = std::max(bytes, std::ranges::max(run, {}, &Segment::size).size);
  return bytes;
}

void RecordSort::merge_runs(std::span<const Run> runs, const Visitor& visit) const {
  std::vector<RunCursor> cursors;
  for (const Run& run : runs) cursors.emplace_back(scratch_, run);
  std::vector<RunCursor*> heap;
  for (RunCursor& cursor : cursors) {
    if (cursor.advance()) heap.push_back(&cursor);
  }
  const auto is_later = [](const RunCursor* a, const RunCursor* b) { return sorts_before(b->record(), a->record()); };
  std::ranges::make_heap(heap, is_later);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_later);
    visit(heap.back()->record());
    if (heap.back()->advance()) {
      std::ranges::push_heap(heap, is_later);
    } else {
      heap.pop_back();
    }
  }
}

void RecordSort::merge(uint64_t bytes, const Visitor& visit) {
  const uint64_t run_bytes = bytes_per_run();
  const size_t max_runs = std::max<uint64_t>(bytes / run_bytes, 2);
  const Reservation memory = context_.budget().reserve((std::min(max_runs, runs_.size()) + 1) * run_bytes, "sorting");
  while (runs_.size() > max_runs) {
    const size_t count = std::min(max_runs, runs_.size() - max_runs + 1);
    Run merged = write_run([&](const Visitor& write) { merge_runs(std::span(runs_).first(count), write); });
    runs_.erase(runs_.begin(), runs_.begin() + static_cast<ptrdiff_t>(count));
    runs_.push_back(std::move(merged));
  }
  merge_runs(runs_, visit);
}

}  // namespace headrace
