#include "io/unpack/byte_stream.h"

#include "values/limits.h"

namespace headrace {

void check_expansion(const Source& source, uint64_t packed_bytes, uint64_t unpacked_bytes) {
  if (unpacked_bytes <= std::max(kExpansionAllowance, kMaxExpansion * packed_bytes)) return;
  throw Error(ErrorKind::kData, "expansion_limit",
              formatted("{} expands to more than {} times its size", source.name, format_count(kMaxExpansion)),
              "Real tables do not. If you trust it, decompress it first.");
}

}  // namespace headrace
