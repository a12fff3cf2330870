#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  constexpr std::array kEncodings{"", "", "", "shift_jis", "utf-16le"};
  headrace::ReadOptions options{.format = "csv", .encoding = kEncodings.at(size % 5), .skip_bad_rows = size % 2 == 0};
  if (size % 3 == 0) options.date_formats = {"%d-%m-%y %H:%M:%S.%f %z", "%Y%j"};
  headrace::read_as_file({data, size}, options);
  return 0;
}
