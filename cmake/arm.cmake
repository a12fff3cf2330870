# The toolchain file of `make arm-check`, which creates these environments.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
cmake_path(SET environment NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.conda)
set(arm_libraries ${environment}/arm-libraries)

set(CMAKE_CXX_COMPILER ${environment}/arm-toolchain/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_C_COMPILER ${environment}/arm-toolchain/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_PREFIX_PATH ${arm_libraries})
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${arm_libraries}/lib -Wl,-rpath,${arm_libraries}/lib")

# Libraries that are only headers come from the usual environment. Its other headers must stay out of sight.
set(Eigen3_DIR ${environment}/share/eigen3/cmake)
foreach(header xxhash.h fast_float)
  file(CREATE_LINK ${environment}/include/${header} ${arm_libraries}/include/${header} SYMBOLIC)
endforeach()
