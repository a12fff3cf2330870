// A GPU kernel is a struct that is called once for each index, in any order or all at once. It uses no shared memory,
// so the same source runs on the host.
#pragma once

#include <cstdint>
#include <functional>

namespace headrace {

/// A kernel with its arguments. It holds one of the structs that HEADRACE_GPU_KERNEL names.
using Kernel = std::function<void(uint32_t index)>;

template <class Body>
inline constexpr bool kIsGpuKernel = false;

/// Checks at compile time that the CUDA back end has code for `body`.
template <class Body>
[[nodiscard]] Kernel as_kernel(const Body& body) {
  static_assert(kIsGpuKernel<Body>, "Name the kernel with HEADRACE_GPU_KERNEL.");
  return body;
}

#ifdef __CUDACC__
/// Compiles `Body` for the GPU, and lists it. The back end defines this.
template <class Body>
bool register_cuda_kernel();
template <class Body>
inline const bool kIsCompiledForCuda = false;
#define HEADRACE_GPU_KERNEL(Body)                  \
  template <>                                      \
  inline constexpr bool kIsGpuKernel<Body> = true; \
  template <>                                      \
  inline const bool kIsCompiledForCuda<Body> = register_cuda_kernel<Body>()
#else
/// Makes a struct a kernel. It belongs in a file called gpu_kernels.h, since the back end compiles all of those.
#define HEADRACE_GPU_KERNEL(Body) \
  template <>                     \
  inline constexpr bool kIsGpuKernel<Body> = true
#endif

}  // namespace headrace
