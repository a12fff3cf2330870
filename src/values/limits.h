// Limits on input. They lie well above real use, and are listed in docs/files.md.
#pragma once

#include "base/text.h"

namespace headrace {

/// The longest record in a text file, and so the longest cell.
inline constexpr size_t kMaxRowBytes = 8 * kMiB;
inline constexpr size_t kMaxColumns = 32768;
inline constexpr size_t kMaxNesting = 32;
/// Excel's own limits.
inline constexpr uint32_t kMaxSheetRows = 1U << 20;
inline constexpr uint32_t kMaxSheetColumns = 1U << 14;
inline constexpr size_t kMaxArchiveMembers = 65535;
/// Once a compressed file has unpacked to kExpansionAllowance, it may grow to at most this many times its size.
inline constexpr uint64_t kMaxExpansion = 1000;
inline constexpr uint64_t kExpansionAllowance = 256 * kMiB;

}  // namespace headrace
