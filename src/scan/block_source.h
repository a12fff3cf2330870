#pragma once

#include "base/text.h"
#include "headrace/results.h"
#include "runtime/parallel_stage.h"
#include "scan/partition_loader.h"
#include "scan/tasks.h"

namespace headrace {

/// A table's blocks in file order, through the cache, for work that needs no split or transforms.
class BlockSource {
 public:
  /// Gets a block with the table's columns, and those of its rows that the conditions leave.
  using Visitor = std::function<void(const Block&, RowList)>;

  /// One partition, for the thread that was given it.
  class Part {
   public:
    Part(BlockSource& source, PartitionLoader& loader, size_t file_number, size_t number)
        : file(file_number), index(number), source_(source), loader_(loader) {}

    /// Gives each block once, even if its entry has to be rebuilt on the way. Unless it `keeps`, no block is stored.
    PartitionTail read(const Visitor& visit, bool keeps = true);
    /// For a partition that is not read: what its tail would say.
    void note(uint64_t bad_rows, bool ends_file);
    /// Covers its rows.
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

  /// Makes a State of each partition on all threads, and passes them to `take` in order, one call at a time. Making one
  /// takes at most `state_bytes`. `make` may be called again for a partition. Neither function may use the thread pool
  /// or reserve memory.
  template <class State>
  void fold(const char* stage, uint64_t state_bytes, const std::function<State(Part&)>& make,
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
  /// On the calling thread alone.
  void visit(const char* stage, const Visitor& visit);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const Table& table() const { return table_; }
  /// What one thread's reading takes.
  [[nodiscard]] uint64_t reader_bytes() const;
  /// Covers all its rows.
  [[nodiscard]] Digest key() const;
  /// By file.
  [[nodiscard]] const std::map<size_t, std::set<size_t>>& partitions_with_bad_rows() const { return with_bad_rows_; }
  /// Adds what was decoded, and why, to `report`.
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
