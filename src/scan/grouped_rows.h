#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>
#include "data/features.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Gathers rows by their group in a scratch file, and gives them back as windows in which each group is whole.
///
/// Rows are dealt into piles by a hash of their group. A pile that is too large for a window is dealt again, so the
/// memory does not depend on the number of rows. Only a group that is larger than a window is divided, at random.
class GroupedRows {
 public:
  struct Segment {
    uint64_t address;
    uint64_t bytes;
  };
  struct Pile {
    std::vector<Segment> segments;
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };
  struct Sizes {
    size_t window_rows = 0;
    uint64_t table_rows = 0;
    uint64_t table_values = 0;  ///< The sparse values of all rows.
    uint64_t max_row_values = 0;
  };
  using WindowVisitor = std::function<void(const Features&)>;

  GroupedRows(Context& context, FeatureShape shape, const Sizes& sizes);
  [[nodiscard]] static uint64_t bytes(const FeatureShape& shape, const Sizes& sizes);

  /// Returns piles that each fill one window. `read` must pass all rows to its argument, with their groups as the first
  /// of `LabelBinding::keys`.
  [[nodiscard]] std::vector<Pile> gather(const std::function<void(const WindowVisitor&)>& read);
  /// Writes a pile's rows to `out`, with their `list_starts`. The seed orders the groups, and the rows within each.
  /// Sparse cells stay valid until the next call.
  void load(const Pile& pile, uint64_t seed, const Features& out);

 private:
  class Dealer;

  void settle(Dealer& dealer, uint64_t depth, std::vector<Pile>& windows);
  void write_record(const Features& rows, size_t row, std::span<std::byte> record) const;
  void read_record(const std::byte* record, const Features& out, size_t row) const;

  Context& context_;
  const FeatureShape shape_;
  const size_t window_rows_;
  Reservation memory_;
  /// It holds a window's records or, while rows are dealt, the next segment of each pile.
  const Pages<std::byte> staging_;
  const Pages<std::byte> segment_;
  ScratchFile file_;
};

}  // namespace headrace
