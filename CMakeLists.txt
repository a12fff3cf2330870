cmake_minimum_required(VERSION 3.25)

project(headrace VERSION 0.1.0 LANGUAGES CXX)

option(HEADRACE_CORE_ONLY "Build the core and its tests alone, without Arrow" OFF)
option(HEADRACE_TESTS "Build the tests" ON)
option(HEADRACE_PYTHON "Build the Python module" ON)
option(HEADRACE_CUDA "Build the CUDA back end, if there is an nvcc" ON)
option(HEADRACE_QUICK_BUILD "Optimise only the core" OFF)
option(HEADRACE_BUNDLE "Install copies of the libraries that headrace needs" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Without contraction, a row's arithmetic does not depend on how the compiler splits a loop.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char -Wno-psabi)  # char is signed, as on x86, for the same results.
  set(unused_on_arm |HWY_NEON|HWY_NEON_BF16)  # That leaves plain NEON, which every processor has.
endif()
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # It misfires on strings in nested aggregates.
if(HEADRACE_SANITIZE)
  add_compile_options(-fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

include(cmake/unity.cmake)

# A library of every source file in the given folders of src/, without the folders that follow EXCEPT.
function(headrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" EXCEPT)
  list(TRANSFORM given_UNPARSED_ARGUMENTS REPLACE .+ src/\\0/*.cc OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  foreach(folder ${given_EXCEPT})
    list(FILTER sources EXCLUDE REGEX /src/${folder}/[^/]+$)
  endforeach()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC include src)
  compile_by_folder(${name})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)  # It saves a quarter of Clang's time, and little of GCC's.
    target_precompile_headers(${name} PRIVATE
      <algorithm> <chrono> <filesystem> <format> <functional> <map> <memory> <mutex> <ranges> <set> <thread>)
  endif()
endfunction()

# Optimises a target to this level, or else to the build type's. A quick build does not optimise it.
function(optimise target level)
  target_compile_options(${target} PRIVATE $<IF:$<BOOL:${HEADRACE_QUICK_BUILD}>,-O0,${level}>)
endfunction()

# A library of the messages in a .proto file.
function(headrace_messages name file)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_library(${name} STATIC ${file})
  protobuf_generate(TARGET ${name} APPEND_PATH PROTOC_OUT_DIR ${generated})
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  optimise(${name} -O1)
  target_compile_options(${name} PRIVATE -w)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
  # Protobuf names dozens of Abseil's libraries. Loading the unused ones would add about 10 ms to every command.
  target_link_options(${name} INTERFACE LINKER:--as-needed)
endfunction()

headrace_library(headrace_core
  base runtime data kernels store prep gpu scan loss model metrics train learners migration cluster serve/batching)
target_include_directories(headrace_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(headrace_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE ${UTF8PROC_LIBRARY} hwy::hwy Eigen3::Eigen nlohmann_json::nlohmann_json)
# These instruction sets add build time and nothing that the kernels use.
target_compile_definitions(headrace_core PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE${unused_on_arm})")

if(NOT HEADRACE_CORE_ONLY)
  find_package(Arrow CONFIG REQUIRED)
  find_package(Parquet CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(FastFloat CONFIG REQUIRED)
  find_package(simdjson CONFIG REQUIRED)
  find_package(tomlplusplus CONFIG REQUIRED)
  find_package(AdbcDriverManager CONFIG REQUIRED)
  find_package(AWSSDK CONFIG REQUIRED COMPONENTS s3)
  find_package(EXPAT MODULE REQUIRED)
  find_package(Iconv REQUIRED)
  find_package(LibArchive REQUIRED)
  find_library(ORC_LIBRARY orc REQUIRED)  # Its own CMake package asks for all that it was built with.

  headrace_library(headrace_analyze analyze)
  optimise(headrace_analyze "")
  target_link_libraries(headrace_analyze PUBLIC headrace_core)

  headrace_library(headrace_values values)
  optimise(headrace_values "")
  target_link_libraries(headrace_values PUBLIC headrace_core PRIVATE FastFloat::fast_float simdjson::simdjson)

  headrace_library(headrace_io io)
  optimise(headrace_io "")
  target_link_libraries(headrace_io PUBLIC headrace_values Arrow::arrow_shared Parquet::parquet_shared
    PRIVATE FastFloat::fast_float simdjson::simdjson nlohmann_json::nlohmann_json
      aws-cpp-sdk-s3 aws-cpp-sdk-core EXPAT::EXPAT Iconv::Iconv LibArchive::LibArchive ${ORC_LIBRARY})

  find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
  find_package(OpenSSL REQUIRED)
  find_package(ZLIB REQUIRED)
  headrace_library(headrace_net serve/net)
  target_include_directories(headrace_net SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
  optimise(headrace_net -O2)
  target_link_libraries(headrace_net PUBLIC headrace_core PRIVATE OpenSSL::SSL ZLIB::ZLIB)

  find_package(Protobuf CONFIG REQUIRED)
  headrace_messages(headrace_onnx_messages src/export/onnx.proto)

  # These plan and print, and would take twice as long to build with more optimisation.
  headrace_library(headrace_engine sql export report job advise commands)
  optimise(headrace_engine -O1)
  target_compile_definitions(headrace_engine PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(headrace_engine PUBLIC headrace_core
    PRIVATE headrace_analyze headrace_io headrace_net headrace_onnx_messages nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

  file(GLOB cli_sources CONFIGURE_DEPENDS apps/*.cc)
  list(FILTER cli_sources EXCLUDE REGEX /main.cc$)
  add_library(headrace_program STATIC ${cli_sources})
  optimise(headrace_program -O1)
  compile_by_folder(headrace_program)
  target_link_libraries(headrace_program PUBLIC headrace_engine PRIVATE CLI11::CLI11)

  # The one copy of the engine, for the program, the Python module and other programs.
  add_library(headrace_shared SHARED include/headrace/engine.h)
  set_target_properties(headrace_shared PROPERTIES OUTPUT_NAME headrace EXPORT_NAME headrace SOVERSION 0.1 LINKER_LANGUAGE CXX)
  target_compile_features(headrace_shared PUBLIC cxx_std_20)
  target_link_libraries(headrace_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,headrace_program,headrace_engine>)

  add_executable(headrace apps/main.cc)
  target_include_directories(headrace PRIVATE include)
  target_link_libraries(headrace PRIVATE headrace_shared)

  add_executable(headrace-sql apps/sql_worker/main.cc src/runtime/os/process.cc src/runtime/os/sockets.cc)
  target_include_directories(headrace-sql PRIVATE include src)
  target_link_libraries(headrace-sql PRIVATE AdbcDriverManager::adbc_driver_manager_shared Threads::Threads)
  include(cmake/server.cmake)
  add_dependencies(headrace headrace-sql headrace-serve)
  if(HEADRACE_CUDA AND NOT HEADRACE_SANITIZE)
    include(cmake/cuda.cmake)
  endif()
  set(cuda_version 12000)  # The oldest that the back end builds with.
  if(TARGET headrace_cuda)
    add_dependencies(headrace headrace_cuda)
    math(EXPR cuda_version "${CUDAToolkit_VERSION_MAJOR} * 1000 + ${CUDAToolkit_VERSION_MINOR} * 10")
  endif()
  set_source_files_properties(src/advise/gpu_findings.cc PROPERTIES
    COMPILE_DEFINITIONS HEADRACE_CUDA_VERSION=${cuda_version})

  if(HEADRACE_PYTHON)
    add_subdirectory(python)
  endif()
  include(cmake/install.cmake)
endif()

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
