#include "analyze/graph/node_numbers.h"

#include <charconv>
#include <ranges>

#include "base/text.h"

namespace headrace {

std::optional<uint32_t> NodeIds::find(std::string_view id) const {
  const auto nodes = std::views::iota(size_t{0}, numbers.size());
  if (are_text) {
    const auto found = std::ranges::lower_bound(nodes, id, {}, [&](size_t node) { return text(node); });
    return found != nodes.end() && text(*found) == id ? std::optional<uint32_t>(*found) : std::nullopt;
  }
  const std::optional<int64_t> number = plain_integer(id);
  const auto found = std::ranges::lower_bound(numbers, number.value_or(0));
  return found != numbers.end() && *found == number ? std::optional<uint32_t>(found - numbers.begin()) : std::nullopt;
}

NodeNumbers::NodeNumbers(Context& context, uint64_t expected_max_nodes, std::string purpose)
    : context_(context), purpose_(std::move(purpose)) {
  make_room(expected_max_nodes);
}

void NodeNumbers::make_room(uint64_t nodes) {
  Reservation memory = context_.budget().reserve(nodes * kBytesPerNode, purpose_);
  const Pages<Slot> old = std::exchange(slots_, Pages<Slot>(nodes * 3 / 2 + 2 * kMaxBlockRows));
  for (const Slot& slot : old.span()) {
    if (slot.count != 0) slot_of(slot.key) = slot;
  }
  memory_ = std::move(memory);
}

NodeNumbers::Slot& NodeNumbers::slot_of(uint64_t key) const {
  size_t place = home(key);
  while (slots_[place].count != 0 && slots_[place].key != key) place = place + 1 < slots_.size() ? place + 1 : 0;
  return slots_[place];
}

void NodeNumbers::number(const Block& block, RowList rows, const IdColumns& id, uint32_t* numbers) {
  constexpr size_t kPrefetchedRows = 16;
  if (count_ + rows.size() > slots_.size() * 7 / 8) make_room(slots_.size());
  for (size_t r = 0; r < rows.size() + kPrefetchedRows; ++r) {
    if (r < rows.size()) __builtin_prefetch(&slots_[home(id.key(block, rows[r]))]);
    if (r < kPrefetchedRows) continue;
    const uint16_t row = rows[r - kPrefetchedRows];
    Slot& slot = slot_of(id.key(block, row));
    if (slot.count == 0) {
      ++count_;
      slot = {id.key(block, row), count_};
      add_text(id.text(block, row));
    }
    numbers[r - kPrefetchedRows] = slot.count - 1;
  }
}

void NodeNumbers::add_text(std::string_view text) {
  if (text.empty()) return;
  // The texts and their offsets are held twice while they grow or are sorted.
  if (const uint64_t needed = 2 * (texts_.size() + text.size() + count_ * sizeof(uint64_t));
      needed > text_memory_.bytes()) {
    text_memory_ = {};
    text_memory_ = context_.budget().reserve(needed + needed / 16 + kMiB, purpose_);
  }
  text_ends_.resize(count_ - 1, texts_.size());
  texts_ += text;
  text_ends_.push_back(texts_.size());
}

std::string_view NodeNumbers::text(uint32_t node) const {
  if (node >= text_ends_.size()) return "";
  const uint64_t start = node == 0 ? 0 : text_ends_[node - 1];
  return std::string_view(texts_).substr(start, text_ends_[node] - start);
}

std::pair<NodeIds, std::vector<uint32_t>> NodeNumbers::sort(bool as_text) {
  struct Node {
    int64_t key;
    uint32_t number;
  };
  std::vector<Node> order;
  order.reserve(count_);
  for (const Slot& slot : slots_.span()) {
    if (slot.count != 0) order.push_back({static_cast<int64_t>(slot.key), slot.count - 1});
  }
  slots_ = {};
  NodeIds ids{as_text || !texts_.empty()};
  const auto spelled = [&](const Node& node, std::array<char, 20>& digits) {
    if (!text(node.number).empty()) return text(node.number);
    return std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), node.key).ptr);
  };
  std::array<char, 20> left{};
  std::array<char, 20> right{};
  if (ids.are_text) {
    uint64_t bytes = 0;
    for (const auto& node : order) bytes += spelled(node, left).size();
    if (bytes > text_memory_.bytes() / 2) text_memory_ = context_.budget().reserve(bytes + texts_.size(), purpose_);
    ids.texts.reserve(bytes);
    std::ranges::sort(order, [&](const auto& a, const auto& b) { return spelled(a, left) < spelled(b, right); });
  } else {
    std::ranges::sort(order, {}, &Node::key);
  }
  std::vector<uint32_t> ranks(count_);
  ids.numbers.reserve(count_);
  for (const auto& node : order) {
    ranks[node.number] = static_cast<uint32_t>(ids.numbers.size());
    if (ids.are_text) ids.texts += spelled(node, left);
    ids.numbers.push_back(ids.are_text ? std::ssize(ids.texts) : node.key);
  }
  return {std::move(ids), std::move(ranks)};
}

}  // namespace headrace
