// Turns windows of features into chunks of bins, and learns the inputs' tables on the way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>
#include "learners/linear/linear_sweep.h"
#include "learners/trees/bins.h"
#include "learners/trees/chunk_store.h"
#include "learners/trees/inputs.h"
#include "train/learner.h"

namespace headrace::trees {

/// What an update, or a checkpoint of another version, starts from. Its trees need not fit the bins.
struct EarlierModel {
  const Forest* forest = nullptr;
  size_t trees = 0;
  const InputTables* tables = nullptr;  ///< It may be null even if there are trees.
};

class RowBinner {
 public:
  /// What a pass does with its rows.
  enum class Use : uint8_t {
    kLearnAndKeep,
    kKeep,  ///< The rows get their inputs as new rows would.
    kLearn,
    kCount,  ///< The statistics count the rows ahead of learning from them.
  };

  /// It will go through the fit rows `orders` times.
  RowBinner(Context& context, const Problem& problem, const Inputs& inputs, const Bins& bins, EarlierModel earlier,
            size_t orders, ChunkStore& store);

  /// Goes back to what was known before any row.
  void start_order();
  /// Adds the rows to `chunks`, if they are to be kept.
  void add(const Features& window, Use use, std::vector<uint32_t>& chunks);
  /// After the last order, the linear start is the mean of what each order learned.
  void finish_order();
  /// Returns the kept rows whose ids are in the sample of `Problem::measured_rows`.
  [[nodiscard]] TaggedRows take_tagged_rows() { return std::move(tagged_); }
  /// Returns what has been learned, and leaves this unusable. `memory` gets the reservation for it.
  [[nodiscard]] InputTables take_tables(Reservation& memory);

 private:
  void learn(const Features& rows, const Outputs& inputs);
  void count_rows(const Features& rows);
  void descend(const Features& rows, const Outputs& margins);
  void keep(const Features& rows, Use use, Frame& frame);
  void tag_sampled_rows(const Features& rows, const Frame& frame);
  /// Calls `body(first, count)` in parallel, for runs of rows that stay in the CPU's cache. One thread first calls
  /// `meanwhile`.
  void for_each_run(
      size_t rows, const std::function<void(size_t, size_t)>& body, const std::function<void()>& meanwhile = [] {});
  [[nodiscard]] Outputs all_inputs() const {
    return {cells_.data(), store_.layout().stride() + kGranule, inputs_.width()};
  }

  Context& context_;
  const Problem& problem_;
  const Inputs& inputs_;
  const Bins& bins_;
  const EarlierModel earlier_;
  const size_t orders_;
  ChunkStore& store_;
  Reservation tables_memory_;
  InputTables tables_;
  const Reservation memory_;
  const Pages<float> cells_;
  const FeatureBuffer extended_;
  const Pages<Weight> weights_;
  std::vector<float> mean_weights_;  ///< It is empty if there is only one order.
  std::optional<LinearSweep> sweep_;
  TaggedRows tagged_;
  uint64_t rows_seen_ = 0;
  size_t orders_done_ = 0;
  bool has_counted_ = false;
};

}  // namespace headrace::trees
