#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "data/block.h"

namespace headrace {

/// The integer that `text` is, if it has no plus or leading zero. It may end in ".0", as pandas writes those beside
/// gaps.
inline std::optional<int64_t> plain_integer(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0') return std::nullopt;
  return parse_as<int64_t>(text);
}

/// How blocks hold an id, since a category's hash is too short to tell millions apart. It takes kWidth columns: the
/// halves of a 64-bit key, which is the id itself if it is an integer and else a hash of its text; a word that is
/// not zero if the id is missing; and any text, as a sparse cell padded with bytes that hold their own number.
struct IdColumns {
  static constexpr size_t kWidth = 4;
  enum Part : uint8_t { kLow, kHigh, kGap, kText };

  size_t first = 0;

  [[nodiscard]] uint64_t key(const Block& block, size_t row) const {
    return uint64_t{block.columns[first + kHigh].hash(row)} << 32 | block.columns[first + kLow].hash(row);
  }
  [[nodiscard]] bool is_missing(const Block& block, size_t row) const {
    return block.columns[first + kGap].hash(row) != 0;
  }
  /// Empty for an integer.
  [[nodiscard]] std::string_view text(const Block& block, size_t row) const {
    const auto bytes = std::as_bytes(block.columns[first + kText].sparse(row));
    std::string_view padded(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return padded.substr(0, padded.size() - (padded.empty() ? 0 : static_cast<unsigned char>(padded.back())));
  }
};

}  // namespace headrace
