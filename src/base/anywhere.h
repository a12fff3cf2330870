// HEADRACE_ANYWHERE marks a function that is compiled for both the CPU and a GPU.
#pragma once

#ifdef __CUDACC__
#define HEADRACE_ANYWHERE __host__ __device__
#else
#define HEADRACE_ANYWHERE
#endif
