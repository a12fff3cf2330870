#pragma once

#include <memory>
#include <span>

#include "io/source/source.h"

namespace headrace {

/// What is packed in a file, from start to end.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Returns 0 only at the end. `into` is not empty.
  virtual size_t read(std::span<char> into) = 0;
  /// How much of the file it has taken.
  [[nodiscard]] virtual uint64_t file_offset() const = 0;
};

/// Throws if a file that has given `unpacked_bytes` for `packed_bytes` is past the limit of expansion.
void check_expansion(const Source& source, uint64_t packed_bytes, uint64_t unpacked_bytes);

}  // namespace headrace
