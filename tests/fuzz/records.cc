#include "serving.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  headrace::net::HttpMessage request{.method = "POST", .target = "/predict/m", .body = {data, size}};
  headrace::serve::answer(request);
  return 0;
}
