// Keeps the training rows as bins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>
#include "learners/trees/row_binner.h"
#include "train/trainer.h"

namespace headrace::trees {

/// What a sample of the rows decides. Every shard follows the same design.
struct Design {
  InputPlan inputs;
  std::vector<BinColumn> feature_columns;

  void fields(auto& archive) { archive(inputs, feature_columns); }
};

/// The training rows that one machine keeps, and the passes that bin them.
///
/// The early rows of a pass get poor learned inputs, since few rows came before them. So a small table is binned in
/// several orders, of which all but the first keep only their later half.
class BinnedTable {
 public:
  /// `rows` is the number of training rows that this machine has.
  BinnedTable(Context& context, const Problem& problem, const Design& design, EarlierModel earlier, uint64_t rows);

  [[nodiscard]] std::optional<Pass> pass() const;
  void consume(const Features& window);
  void finish_pass();
  /// Call it once, after the passes. `memory` gets the tables' reservation.
  [[nodiscard]] InputTables take_tables(Reservation& memory);

  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  [[nodiscard]] const Bins& bins() const { return bins_; }
  [[nodiscard]] ChunkStore& store() { return store_; }
  /// Returns the chunks of the fit rows, for each order.
  [[nodiscard]] const std::vector<std::vector<uint32_t>>& orders() const { return orders_; }
  [[nodiscard]] const std::vector<uint32_t>& validation() const { return validation_; }
  [[nodiscard]] const TaggedRows& tagged_rows() const { return tagged_; }
  /// Returns the size that all chunks will have.
  [[nodiscard]] uint64_t bytes() const { return store_.expected_bytes(); }

 private:
  Context& context_;
  const Problem& problem_;
  const Reservation memory_;
  const Inputs inputs_;
  const Bins bins_;
  const bool sets_validation_apart_;
  std::vector<std::vector<uint32_t>> orders_;
  std::vector<uint32_t> validation_;
  TaggedRows tagged_;
  ChunkStore store_;
  std::optional<RowBinner> binner_;
  /// In an update, the shares of new values would rise all through a pass, and end where the trees have seen no rows.
  /// So a first pass counts the rows.
  bool is_counting_;
  size_t passes_done_ = 0;
  uint64_t rows_to_skip_ = 0;  ///< This many more rows of the pass are learned from, but not kept.
};

}  // namespace headrace::trees
