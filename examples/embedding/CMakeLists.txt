# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_HEADRACE_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(embedding CXX)

find_package(headrace REQUIRED)
add_executable(embedding main.cc)
target_link_libraries(embedding PRIVATE headrace::headrace)
