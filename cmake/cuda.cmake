# The CUDA back end, as a library that is loaded when a job asks for a GPU.
get_filename_component(source_root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
find_program(HEADRACE_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT HEADRACE_NVCC)
  message(STATUS "No nvcc: building without the CUDA back end")
  return()
endif()

# Each release of nvcc takes only the host compilers of its time, and those of CUDA 12 reject the one that builds the
# rest. So the system's are tried too. An nvcc that works with none must not stop the rest of the build.
if(NOT DEFINED HEADRACE_NVCC_HOST)
  file(WRITE ${PROJECT_BINARY_DIR}/probe.cu
    "#include <cub/device/device_for.cuh>\n#include <cublas_v2.h>\n#include <nvtx3/nvToolsExt.h>\n#include <span>\n")
  get_filename_component(nvcc_folder ${HEADRACE_NVCC} DIRECTORY)
  file(GLOB others ${nvcc_folder}/*-g++ /usr/bin/g++ /usr/bin/g++-1[1-4])
  set(HEADRACE_NVCC_HOST "" CACHE INTERNAL "")
  foreach(compiler $ENV{CUDAHOSTCXX} ${CMAKE_CXX_COMPILER} ${others})
    execute_process(COMMAND ${HEADRACE_NVCC} -ccbin ${compiler} -std=c++20 -arch=sm_90 -c probe.cu
      WORKING_DIRECTORY ${PROJECT_BINARY_DIR} RESULT_VARIABLE status ERROR_VARIABLE HEADRACE_NVCC_SAID)
    if(status EQUAL 0)
      set(HEADRACE_NVCC_HOST ${compiler} CACHE INTERNAL "")
      break()
    endif()
  endforeach()
endif()
if(NOT HEADRACE_NVCC_HOST)
  message(WARNING "${HEADRACE_NVCC} does not work here: building without the CUDA back end. Name a compiler that it "
    "takes in CUDAHOSTCXX. ${HEADRACE_NVCC_SAID}")
  return()
endif()

set(CMAKE_CUDA_COMPILER ${HEADRACE_NVCC})
set(CMAKE_CUDA_HOST_COMPILER ${HEADRACE_NVCC_HOST})
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
get_filename_component(cublas_folder ${CUDA_cublas_LIBRARY} DIRECTORY)
# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS RELATIVE ${source_root}/src ${source_root}/src/*/gpu_kernels.h)
list(TRANSFORM kernel_headers REPLACE .+ "#include \"\\0\"\n")
list(JOIN kernel_headers "" includes)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/all_kernels.h CONTENT "${includes}")

add_library(headrace_cuda SHARED ${source_root}/src/gpu/cuda/cuda_device.cu)
target_include_directories(headrace_cuda PRIVATE ${source_root}/include ${source_root}/src ${PROJECT_BINARY_DIR}/generated)
set_target_properties(headrace_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden COMPILE_OPTIONS "" BUILD_RPATH "${CMAKE_BUILD_RPATH};${cublas_folder}")
# A kernel that calls what exists only on the host is just a warning by default.
target_compile_options(headrace_cuda PRIVATE --expt-relaxed-constexpr --Werror=all-warnings)
target_link_libraries(headrace_cuda PRIVATE ${CMAKE_DL_LIBS})
