cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.1.0 LANGUAGES CXX)

option(HEADRACE_CORE_ONLY "Build the core and its tests alone, without Arrow" OFF)
option(HEADRACE_TESTS "Build the tests" ON)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Without contraction, a row's arithmetic does not depend on how the compiler splits a loop.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # It misfires on strings in nested aggregates.
if(HEADRACE_SANITIZE)
  add_compile_options(-fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# A library of every source file in the given folders of src/.
function(headrace_library name)
  list(TRANSFORM ARGN PREPEND src/)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC include src)
endfunction()

set(standard_headers <algorithm> <chrono> <cmath> <filesystem> <format> <functional> <map> <memory> <mutex> <set> <thread>)

headrace_library(headrace_core base runtime data compute store prep exec learn model)
target_include_directories(headrace_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(headrace_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(headrace_core PRIVATE ${standard_headers})

headrace_library(headrace_simd simd)
target_link_libraries(headrace_simd PUBLIC headrace_core PRIVATE hwy::hwy)
# These instruction sets add build time and nothing that the kernels use.
target_compile_definitions(headrace_simd PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")

if(NOT HEADRACE_CORE_ONLY)
  find_package(Arrow CONFIG REQUIRED)
  find_package(Parquet CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(FastFloat CONFIG REQUIRED)
  find_package(simdjson CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
  find_package(tomlplusplus CONFIG REQUIRED)
  find_package(AdbcDriverManager CONFIG REQUIRED)

  headrace_library(headrace_io io dnn trees)
  target_link_libraries(headrace_io PUBLIC headrace_simd Arrow::arrow_shared Parquet::parquet_shared
    PRIVATE FastFloat::fast_float simdjson::simdjson nlohmann_json::nlohmann_json)
  target_precompile_headers(headrace_io PRIVATE ${standard_headers} <arrow/array.h> <arrow/type.h>)

  # These plan and print, and would take twice as long to build with more optimisation.
  headrace_library(headrace_engine sql export report engine)
  target_compile_options(headrace_engine PRIVATE -O1)
  target_link_libraries(headrace_engine PUBLIC headrace_simd
    PRIVATE headrace_io nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
  target_precompile_headers(headrace_engine PRIVATE ${standard_headers} <nlohmann/json.hpp>)

  file(GLOB cli_sources CONFIGURE_DEPENDS apps/*.cc)
  add_executable(headrace ${cli_sources})
  target_compile_options(headrace PRIVATE -O1)
  target_compile_definitions(headrace PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(headrace PRIVATE headrace_engine CLI11::CLI11)

  add_executable(headrace-sql apps/sql_worker/main.cc)
  target_include_directories(headrace-sql PRIVATE src)
  target_link_libraries(headrace-sql PRIVATE AdbcDriverManager::adbc_driver_manager_shared Threads::Threads)
  add_dependencies(headrace headrace-sql)
endif()

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
