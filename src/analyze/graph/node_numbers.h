#pragma once

#include <optional>

#include "analyze/id_columns.h"
#include "runtime/context.h"
#include "runtime/os/pages.h"

namespace headrace {

/// In rising order: as numbers if all are integers, and otherwise as text.
struct NodeIds {
  bool are_text = false;
  std::vector<int64_t> numbers;  ///< The ids, or where each one's text ends.
  std::string texts;

  [[nodiscard]] std::string_view text(size_t node) const {
    const int64_t start = node == 0 ? 0 : numbers[node - 1];
    return std::string_view(texts).substr(start, numbers[node] - start);
  }
  [[nodiscard]] std::optional<uint32_t> find(std::string_view id) const;
};

/// Numbers a graph's nodes as they come.
class NodeNumbers {
 public:
  /// At most, and without text.
  static constexpr uint64_t kBytesPerNode = 40;

  NodeNumbers(Context& context, uint64_t likely_most, std::string purpose);

  /// Writes the number of each row's id.
  void number(const Block& block, RowList rows, const IdColumns& id, uint32_t* numbers);
  /// The ids, and for each number its id's place among them. Call it last.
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
  /// Of a node that came as text. Otherwise empty.
  [[nodiscard]] std::string_view text(uint32_t node) const;

  Context& context_;
  const std::string purpose_;
  Reservation memory_;
  Reservation text_memory_;
  Pages<Slot> slots_;
  uint32_t count_ = 0;
  std::vector<uint64_t> text_ends_;  ///< Up to the last node that has a text.
  std::string texts_;
};

}  // namespace headrace
