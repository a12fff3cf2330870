// How the IDs of nodes and series are stored in blocks.
#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "data/block.h"

namespace headrace {

/// Parses an integer that has no plus sign or leading zero. It may end in ".0", which pandas writes if a column of
/// integers has missing values.
inline std::optional<int64_t> plain_integer(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0') return std::nullopt;
  return parse_as<int64_t>(text);
}

/// The kWidth columns of a block that hold one ID. A category's 32-bit hash is too short to tell millions of IDs apart.
///
/// kLow and kHigh hold the halves of a 64-bit key, which is the ID itself if that is an integer, and otherwise a hash
/// of its text. kGap is nonzero if the ID is missing. kText holds any text as a sparse cell, where each padding byte
/// equals the number of padding bytes.
struct IdColumns {
  static constexpr size_t kWidth = 4;
  enum Part : uint8_t { kLow, kHigh, kGap, kText };

  size_t first = 0;  ///< The index of the kLow column in the block.

  [[nodiscard]] uint64_t key(const Block& block, size_t row) const {
    return uint64_t{block.columns[first + kHigh].hash(row)} << 32 | block.columns[first + kLow].hash(row);
  }
  [[nodiscard]] bool is_missing(const Block& block, size_t row) const {
    return block.columns[first + kGap].hash(row) != 0;
  }
  /// Returns the ID's text, or "" if the ID is an integer.
  [[nodiscard]] std::string_view text(const Block& block, size_t row) const {
    const auto bytes = std::as_bytes(block.columns[first + kText].sparse(row));
    std::string_view padded(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const size_t padding = padded.empty() ? 0 : static_cast<unsigned char>(padded.back());
    return padded.substr(0, padded.size() - padding);
  }
};

}  // namespace headrace
