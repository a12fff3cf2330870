// A libnvidia-ml.so.1 whose machine is described by variables: $NVML_STATUS, $NVML_CUDA, $NVML_GPUS, $NVML_CAPABILITY,
// $NVML_DEVICE_STATUS and, for a first GPU in MIG mode, $NVML_SLICES.
#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : usual;
}

// A handle points at one of these.
std::array<char, 16> gpus;
std::array<char, 7> slices;

bool is_slice(const char* device) { return device >= slices.data() && device < slices.data() + slices.size(); }

int write_text(char* text, unsigned size, const char* format, long number = 0) {
  return std::snprintf(text, size, format, number) < static_cast<int>(size) ? 0 : 7;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return setting("NVML_STATUS", 0); }
int nvmlShutdown() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return write_text(text, size, "999.%ld", 1); }
int nvmlDeviceGetName(char* /*device*/, char* text, unsigned size) {
  return write_text(text, size, "Stand-in %ld", 100);
}

int nvmlSystemGetCudaDriverVersion(int* version) {
  *version = setting("NVML_CUDA", 99000);
  return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = setting("NVML_GPUS", 2);
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, char** device) {
  *device = &gpus.at(index);
  return setting("NVML_DEVICE_STATUS", 0);
}

int nvmlDeviceGetUUID(char* device, char* text, unsigned size) {
  return is_slice(device) ? write_text(text, size, "MIG-%ld-abc", device - slices.data())
                          : write_text(text, size, "GPU-%ld-abc", device - gpus.data());
}

int nvmlDeviceGetMemoryInfo(char* device, unsigned long long* memory) {
  memory[0] = memory[1] = (is_slice(device) ? 10ULL * (device - slices.data() + 1) : 80ULL) << 30;
  memory[2] = 0;
  return 0;
}

int nvmlDeviceGetCudaComputeCapability(char* /*device*/, int* major, int* minor) {
  *major = setting("NVML_CAPABILITY", 9);
  *minor = 0;
  return 0;
}

int nvmlDeviceGetMigMode(char* device, unsigned* current, unsigned* pending) {
  *current = *pending = device == gpus.data() && setting("NVML_SLICES", -1) >= 0 ? 1 : 0;
  return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(char* /*device*/, unsigned* count) {
  *count = slices.size();
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(char* /*device*/, unsigned index, char** slice) {
  *slice = &slices.at(index);
  return static_cast<int>(index) < setting("NVML_SLICES", 0) ? 0 : 6;
}
}
// NOLINTEND(readability-identifier-naming)
