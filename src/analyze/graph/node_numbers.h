// Maps the IDs of a graph's nodes to consecutive numbers.
#pragma once

#include <optional>

#include "analyze/id_columns.h"
#include "runtime/context.h"
#include "runtime/os/pages.h"

namespace headrace {

/// The nodes' IDs in ascending order. They are compared as numbers if all are integers, and otherwise as text.
struct NodeIds {
  bool are_text = false;
  std::vector<int64_t> numbers;  ///< The IDs or, if `are_text`, the end of each ID in `texts`.
  std::string texts;

  [[nodiscard]] std::string_view text(size_t node) const {
    const int64_t start = node == 0 ? 0 : numbers[node - 1];
    return std::string_view(texts).substr(start, numbers[node] - start);
  }
  [[nodiscard]] std::optional<uint32_t> find(std::string_view id) const;
};

/// Numbers a graph's nodes in the order in which they first appear.
class NodeNumbers {
 public:
  /// An upper bound on the memory per node, not counting the text of its ID.
  static constexpr uint64_t kBytesPerNode = 40;

  NodeNumbers(Context& context, uint64_t expected_max_nodes, std::string purpose);

  /// Writes the node number of each row's ID to `numbers`.
  void number(const Block& block, RowList rows, const IdColumns& id, uint32_t* numbers);
  /// Returns the sorted IDs, and each node number's rank among them. No other method may be called afterwards.
  [[nodiscard]] std::pair<NodeIds, std::vector<uint32_t>> sort(bool as_text);

 private:
#pragma pack(push, 4)
  struct Slot {
    uint64_t key;
    uint32_t count;  ///< The node's number, plus 1. 0 in an empty slot.
  };
#pragma pack(pop)

  [[nodiscard]] size_t home(uint64_t key) const { return (static_cast<__uint128_t>(mix64(key)) * slots_.size()) >> 64; }
  [[nodiscard]] Slot& slot_of(uint64_t key) const;
  void make_room(uint64_t nodes);
  void add_text(std::string_view text);
  /// Returns the node's ID if that is text, and "" if it is an integer.
  [[nodiscard]] std::string_view text(uint32_t node) const;

  Context& context_;
  const std::string purpose_;
  Reservation memory_;
  Reservation text_memory_;
  Pages<Slot> slots_;
  uint32_t count_ = 0;
  std::vector<uint64_t> text_ends_;  ///< The end of each node's text in `texts_`, up to the last node that has one.
  std::string texts_;
};

}  // namespace headrace
