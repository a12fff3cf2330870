// Zip and xz files, whole workbooks among them.
#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (!bytes.starts_with("PK") && !bytes.starts_with('\xfd')) return -1;
  headrace::read_as_file({data, size}, {});
  return 0;
}
