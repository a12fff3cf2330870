// The interface for reading the unpacked contents of a compressed file, an archive or a workbook.
#pragma once

#include <memory>
#include <span>

#include "io/source/source.h"

namespace headrace {

/// A file's unpacked bytes, read from start to end.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Returns the number of bytes read, which is 0 only at the end. `into` must not be empty.
  virtual size_t read(std::span<char> into) = 0;
  /// Returns how many bytes of the packed file have been consumed.
  [[nodiscard]] virtual uint64_t file_offset() const = 0;
};

/// Guards against decompression bombs. Throws if `packed_bytes` have expanded to more than the limit allows.
void check_expansion(const Source& source, uint64_t packed_bytes, uint64_t unpacked_bytes);

}  // namespace headrace
