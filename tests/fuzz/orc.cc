#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  if (!std::string_view(reinterpret_cast<const char*>(data), size).starts_with("ORC")) return -1;
  headrace::read_as_file({data, size}, {.format = "orc"});
  return 0;
}
