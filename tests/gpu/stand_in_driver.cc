// A libcuda.so.1 whose start ends with the status in $CUDA_STATUS. With "exit", it ends the process.
#include <cstdlib>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int cuInit(unsigned /*flags*/) {
  const char* status = std::getenv("CUDA_STATUS");
  if (status != nullptr && std::string_view(status) == "exit") std::_Exit(99);
  return status != nullptr ? static_cast<int>(std::strtol(status, nullptr, 10)) : 0;
}

extern "C" int cuGetErrorString(int /*status*/, const char** text) {
  *text = "system has unsupported display driver / cuda driver combination";
  return 0;
}
// NOLINTEND(readability-identifier-naming)
