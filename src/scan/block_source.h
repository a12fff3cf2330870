#pragma once

#include "base/text.h"
#include "headrace/results.h"
#include "runtime/parallel_stage.h"
#include "scan/partition_loader.h"
#include "scan/tasks.h"

namespace headrace {

/// Reads a table's blocks in file order, through the cache, for work that needs no split or transforms.
class BlockSource {
 public:
  /// Receives a block with the table's columns, and the rows of that block that pass the conditions.
  using Visitor = std::function<void(const Block&, RowList)>;

  /// One partition of the table, for use by a single thread.
  class Part {
   public:
    Part(BlockSource& source, PartitionLoader& loader, size_t file_number, size_t number)
        : file(file_number), index(number), source_(source), loader_(loader) {}

    /// Visits each block once, even if the cache entry has to be rebuilt on the way. Caches blocks only if `keeps`.
    PartitionTail read(const Visitor& visit, bool keeps = true);
    /// Records what `read` would have found, for a partition that the caller does not read.
    void note(uint64_t bad_rows, bool ends_file);
    /// Returns a digest that identifies the partition's rows.
    [[nodiscard]] Digest key() const;

    const size_t file;
    const size_t index;
    bool is_last = false;

   private:
    BlockSource& source_;
    PartitionLoader& loader_;
  };

  BlockSource(Context& context, Store& store, const Table& table, const RowMarks& marks)
      : context_(context), store_(store), table_(table), marks_(marks) {}

  /// Makes a State from each partition on all threads, and passes the states to `take` in order, one call at a time.
  /// Making a state takes at most `state_bytes`. `make` may be called again for a partition. Neither function may use
  /// the thread pool or reserve memory.
  template <class State>
  void aggregate(const char* stage, uint64_t state_bytes, const std::function<State(Part&)>& make,
                 const std::function<void(State&)>& take) {
    const std::vector<ReadTask> tasks = read_tasks(table_, context_.pool().size());
    read_all(stage, [&] {
      run_tasks_in_order<State>(
          context_, {tasks.size(), reader_bytes() + state_bytes}, std::max(4 * state_bytes, kMiB),
          [&](size_t task, const Push<State>& push) {
            read_task(tasks[task], [&](Part& part) { push(make(part), state_bytes + kKiB); });
          },
          take);
    });
  }
  /// Visits every block in order, on the calling thread.
  void visit(const char* stage, const Visitor& visit);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const Table& table() const { return table_; }
  /// Returns the memory that one reading thread needs.
  [[nodiscard]] uint64_t reader_bytes() const;
  /// Returns a digest that identifies all of the table's rows.
  [[nodiscard]] Digest key() const;
  /// Returns, for each file, the partitions in which bad rows were skipped.
  [[nodiscard]] const std::map<size_t, std::set<size_t>>& partitions_with_bad_rows() const { return with_bad_rows_; }
  /// Adds to `report` which files were decoded, and why.
  void report(CacheReport& report) const;

 private:
  void read_all(const char* stage, const std::function<void()>& body);
  void read_task(const ReadTask& task, const std::function<void(Part&)>& use);

  Context& context_;
  Store& store_;
  const Table& table_;
  const RowMarks& marks_;
  std::mutex mutex_;
  std::set<size_t> decoded_files_;
  std::map<size_t, std::set<size_t>> with_bad_rows_;
};

}  // namespace headrace
