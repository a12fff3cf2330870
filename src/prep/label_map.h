#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace headrace {

/// Maps each value of a column to its label, to detect data leakage. It gives up once there are too many values, or a
/// value has two labels. Unlike a sample, it misses no rare class. The order of additions and merges does not matter.
class LabelMap {
 public:
  static constexpr size_t kMaxValues = 16;

  /// NaN is a value like any other.
  void add(double value, double label) { add({std::bit_cast<uint64_t>(std::isnan(value) ? NAN : value), label}); }
  void merge(const LabelMap& other) {
    if (!other.holds_) give_up();
    for (const Item& item : other.items_) add(item);
  }

  /// Returns false once the map has given up.
  [[nodiscard]] bool holds() const { return holds_; }
  [[nodiscard]] size_t values() const { return items_.size(); }
  [[nodiscard]] bool has_several_labels() const {
    return std::ranges::adjacent_find(items_, std::not_equal_to(), &Item::second) != items_.end();
  }

  void fields(auto& archive) { archive(holds_, items_); }

 private:
  using Item = std::pair<uint64_t, double>;  ///< The bits of a value, and its label.

  void add(const Item& item) {
    if (!holds_) return;
    const auto known = std::ranges::find(items_, item.first, &Item::first);
    if (known != items_.end()) {
      if (known->second != item.second) give_up();
    } else if (items_.size() == kMaxValues) {
      give_up();
    } else {
      items_.insert(std::ranges::upper_bound(items_, item), item);
    }
  }
  void give_up() {
    holds_ = false;
    items_.clear();
  }

  bool holds_ = true;
  std::vector<Item> items_;
};

}  // namespace headrace
