// The CUDA implementation of Device. The kernels are in the gpu_kernels.h files, which also compile for the host.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <cub/device/device_for.cuh>
#include <cub/device/device_reduce.cuh>

#include <map>
#include <typeindex>

#include "all_kernels.h"
#include "base/mentions.h"
#include "gpu/device.h"
#include "headrace/error.h"

namespace headrace {
namespace {

/// An event is used again after this many marks. Waiting for an older mark then waits for a later one.
constexpr size_t kEvents = 64;
/// cuBLAS is deterministic only with a workspace of its own. It asks for this much on Hopper.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;
constexpr int kOldestGeneration = 8;

[[noreturn]] void fail(const std::string& what, bool lacks_memory) {
  cudaGetLastError();  // Clears the error, so that a later job on this thread does not report it too.
  if (lacks_memory) {
    throw Error(
        ErrorKind::kResources, "gpu_taken", "CUDA ran out of memory: " + what,
        "See what else uses the GPU with nvidia-smi, pass a smaller [--gpu-memory], or pass [--device cpu]."_msg);
  }
  throw Error(ErrorKind::kInternal, "gpu_failed", "CUDA failed: " + what, "Pass [--device cpu]."_msg);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

Error unusable(const std::string& cause, const std::string& remedy) {
  return {ErrorKind::kUsage, "no_device", "CUDA cannot be used: " + cause, remedy};
}

void* find_in_cublas(const char* name) {
  const std::string version = std::to_string(CUBLAS_VER_MAJOR);
  void* library = ::dlopen(("libcublas.so." + version).c_str(), RTLD_NOW);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function != nullptr) return function;
  throw unusable(::dlerror(), "Run `pip install 'nvidia-cublas==" + version +
                                  ".*'` beside headrace's wheel, or put cuBLAS " + version + " on LD_LIBRARY_PATH.");
}

/// cuBLAS is too large to ship, so it is not linked, and is loaded from wherever the user has it.
struct Cublas {
  template <class Function>
  static Function* find(const char* name) {
    return reinterpret_cast<Function*>(find_in_cublas(name));
  }
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                              const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                              cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);

  decltype(&cublasCreate_v2) create = find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace = find<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2");
  decltype(&cublasSetMathMode) set_math_mode = find<decltype(cublasSetMathMode)>("cublasSetMathMode");
  decltype(&cublasGetStatusString) describe = find<decltype(cublasGetStatusString)>("cublasGetStatusString");
  Gemm* gemm = find<Gemm>("cublasGemmEx");
};

const Cublas& cublas() {
  static const Cublas kCublas;
  return kCublas;
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(cublas().describe(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

cudaDataType_t type_of(const Matrix& matrix) {
  if (matrix.precision == Precision::kFp32) return CUDA_R_32F;
  return matrix.precision == Precision::kBf16 ? CUDA_R_16BF : CUDA_R_16F;
}

using Launcher = cudaError_t (*)(uint32_t count, const Kernel& kernel, cudaStream_t stream);

/// The launcher of each type of kernel.
std::map<std::type_index, Launcher>& launchers() {
  static std::map<std::type_index, Launcher> by_type;
  return by_type;
}

template <class Body>
cudaError_t launch_as(uint32_t count, const Kernel& kernel, cudaStream_t stream) {
  return cub::DeviceFor::Bulk(count, *kernel.target<Body>(), stream);
}

struct Widen {
  __host__ __device__ double operator()(float number) const { return number; }
};

struct AddOne {
  const double* term;
  double* total;

  __device__ void operator()(uint32_t /*index*/) const { *total += *term; }
};

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::string name) : name_(std::move(name)) {
    for (Queue& queue : queues_) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      queue.stream = {stream, cudaStreamDestroy};
      for (Owned<cudaEvent_t>& owned : queue.events) {
        cudaEvent_t event = nullptr;
        check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
        owned = {event, cudaEventDestroy};
      }
    }
    void* workspace = nullptr;
    check(cudaMalloc(&workspace, kWorkspaceBytes + 2 * kSumBytes));
    workspace_ = {static_cast<std::byte*>(workspace), cudaFree};
    cublasHandle_t blas = nullptr;
    check(cublas().create(&blas));
    blas_ = {blas, cublas().destroy};
    check(cublas().set_stream(blas, stream(Stream::kCompute)));
    check(cublas().set_workspace(blas, workspace, kWorkspaceBytes));
    check(cublas().set_math_mode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] uint64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return free;
  }

  [[nodiscard]] std::byte* reserve(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status != cudaErrorMemoryAllocation) check(status);
    if (status == cudaSuccess) return static_cast<std::byte*>(memory);
    cudaGetLastError();  // Clears the error, so that the next launch does not report it.
    return nullptr;
  }
  void release(std::byte* memory) noexcept override { cudaFree(memory); }
  [[nodiscard]] std::byte* pin(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMallocHost(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw Error(ErrorKind::kResources, "no_pinned_memory",
                  "CUDA cannot lock " + std::to_string(bytes >> 20) + " MiB of the host's memory",
                  "Free some memory, raise `ulimit -l`, or pass [--device cpu]."_msg);
    }
    check(status);
    return static_cast<std::byte*>(memory);
  }
  void unpin(std::byte* memory) noexcept override { cudaFreeHost(memory); }

  [[nodiscard]] StreamMark mark(Stream which) noexcept override {
    const StreamMark mark{which, ++queues_.at(static_cast<size_t>(which)).marks};
    if (const cudaError_t status = cudaEventRecord(event(mark), stream(which)); status != cudaSuccess)
      failure_ = status;
    return mark;
  }
  void wait(Stream waiting, StreamMark mark) override {
    check(failure_);
    if (mark.number != 0) check(cudaStreamWaitEvent(stream(waiting), event(mark)));
  }
  void finish(StreamMark mark) override {
    check(failure_);
    if (mark.number != 0) check(cudaEventSynchronize(event(mark)));
  }

  void copy(Stream which, void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream(which)));
  }
  void clear(Stream which, void* memory, size_t bytes) override {
    check(cudaMemsetAsync(memory, 0, bytes, stream(which)));
  }

  void launch(uint32_t count, const Kernel& kernel) override {
    const auto found = launchers().find(kernel.target_type());
    if (found == launchers().end())
      fail("its library lacks a kernel, so it belongs to another build of headrace", false);
    check(found->second(count, kernel, stream(Stream::kCompute)));
  }

  // cuBLAS is column-major, so it sees each matrix transposed, and is given b before a.
  void multiply(const Matrix& a, const Matrix& b, const Matrix& out) override {
    const float one = 1;
    const float zero = 0;
    const auto operation = [](const Matrix& matrix) { return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const auto size = [](size_t count) { return static_cast<int>(count); };
    check(cublas().gemm(blas_.get(), operation(b), operation(a), size(b.columns), size(a.rows), size(a.columns), &one,
                        b.data, type_of(b), size(b.step), a.data, type_of(a), size(a.step), &zero, out.data, CUDA_R_32F,
                        size(out.step), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }

  void add_up(const float* numbers, size_t count, double* total) override {
    auto* sum = reinterpret_cast<double*>(workspace_.get() + kWorkspaceBytes);
    size_t room = kSumBytes;
    check(cub::DeviceReduce::TransformReduce(workspace_.get() + kWorkspaceBytes + kSumBytes, room, numbers, sum,
                                             static_cast<int>(count), ::cuda::std::plus<double>(), Widen(), 0.0,
                                             stream(Stream::kCompute)));
    check(cub::DeviceFor::Bulk(1U, AddOne{sum, total}, stream(Stream::kCompute)));
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  /// CUB keeps one partial sum for each block of threads that can run at once.
  static constexpr size_t kSumBytes = size_t{1} << 20;

  struct Queue {
    Owned<cudaStream_t> stream;
    std::array<Owned<cudaEvent_t>, kEvents> events;
    uint64_t marks = 0;
  };

  [[nodiscard]] cudaStream_t stream(Stream which) const { return queues_.at(static_cast<size_t>(which)).stream.get(); }
  [[nodiscard]] cudaEvent_t event(StreamMark mark) const {
    return queues_.at(static_cast<size_t>(mark.stream)).events.at(mark.number % kEvents).get();
  }

  const std::string name_;
  std::array<Queue, kStreams> queues_;
  std::shared_ptr<std::byte> workspace_;
  Owned<cublasHandle_t> blas_;
  cudaError_t failure_ = cudaSuccess;
};

}  // namespace
template <class Body>
bool register_cuda_kernel() {
  launchers()[typeid(Body)] = launch_as<Body>;
  return true;
}

}  // namespace headrace

headrace::Device* headrace_open_device() {
  using headrace::unusable;
  using headrace::operator""_msg;
  cudaDeviceProp properties{};
  const cudaError_t status = cudaGetDeviceProperties(&properties, 0);
  if (status == cudaErrorInsufficientDriver) {
    throw unusable("the NVIDIA driver is missing, or too old for CUDA " + std::to_string(CUDART_VERSION / 1000),
                   "Update it, build with an older toolkit, or pass [--device cpu]."_msg);
  }
  if (status != cudaSuccess)
    throw unusable(cudaGetErrorString(status), "Look at nvidia-smi, or pass [--device cpu]."_msg);
  if (properties.major < headrace::kOldestGeneration) {
    throw unusable(std::string(properties.name) + " has compute capability " + std::to_string(properties.major) + "." +
                       std::to_string(properties.minor) + ", and 8.0 is needed",
                   "Choose another GPU with CUDA_VISIBLE_DEVICES, or pass [--device cpu]."_msg);
  }
  headrace::check(cudaSetDevice(0));
  return new headrace::CudaDevice(properties.name);
}
