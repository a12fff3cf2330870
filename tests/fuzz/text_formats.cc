#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  for (const char* format : {"vw", "libsvm", "jsonl", "json", ""}) {
    headrace::read_as_file({data, size}, {.format = format, .skip_bad_rows = size % 2 == 0});
  }
  return 0;
}
