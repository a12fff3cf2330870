#include "serving.h"

// What follows a null byte is binary tensors.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  headrace::net::HttpMessage request{.method = "POST", .target = "/v2/models/m/infer", .body = {data, size}};
  if (const size_t end = request.body.find('\0'); end != std::string::npos) {
    request.body.erase(end, 1);
    request.headers = "\ninference-header-content-length:" + std::to_string(end);
  }
  headrace::serve::answer(request);
  return 0;
}
