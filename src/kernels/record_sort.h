// An external merge sort of byte strings, which may be of any length.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "runtime/os/pages.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Sorts records as `memcmp` orders them. Threads turn records into sorted runs in a scratch file, which are then
/// merged. Its memory does not depend on the number of records.
class RecordSort {
 public:
  using Visitor = std::function<void(ByteView)>;

  /// Some whole records of a run, each after its size.
  struct Segment {
    uint64_t address;
    size_t size;
  };
  using Run = std::vector<Segment>;

  /// Collects one thread's records. The caller reserves `buffer_bytes`, and room for a copy of the longest record.
  class RunWriter {
   public:
    RunWriter(RecordSort& sort, size_t buffer_bytes);

    void add(ByteView record);
    /// Hands the runs to the sort. The records of a writer that is destroyed before this do not count.
    void commit();

   private:
    /// A record in the buffer. Most comparisons need only its first bytes, which are kept here.
    struct Entry {
      uint64_t first_word;
      uint64_t second_word;
      uint32_t offset;
      uint32_t size;
    };

    void spill();

    RecordSort& sort_;
    /// Records fill it from the front, and their entries from the back.
    Pages<Entry> buffer_;
    size_t used_bytes_ = 0;
    size_t entries_ = 0;
    std::vector<Run> runs_;
  };

  explicit RecordSort(Context& context) : context_(context), scratch_(context) {}

  /// Returns the most that a merge holds for one run. That is at least the longest record.
  [[nodiscard]] uint64_t bytes_per_run() const;
  /// Visits all records in order. It reserves about `bytes`, and more only if two records need more.
  void merge(uint64_t bytes, const Visitor& visit);

 private:
  /// Writes the records that `produce` gives its visitor, which must come in order.
  [[nodiscard]] Run write_run(const std::function<void(const Visitor&)>& produce);
  void merge_runs(std::span<const Run> runs, const Visitor& visit) const;

  Context& context_;
  ScratchFile scratch_;
  std::mutex mutex_;
  std::vector<Run> runs_;
};

}  // namespace headrace
