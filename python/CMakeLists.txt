find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --include_dir OUTPUT_VARIABLE nanobind_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET nanobind_headers PARENT_PATH nanobind)
file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cc)
set(package ${PROJECT_BINARY_DIR}/python/headrace)

# The module, for the Python that has these headers. nanobind's own CMake serves only one Python in a build, so this
# follows the instructions in its nb_combined.cpp.
function(engine_module target headers suffix)
  add_library(${target} MODULE EXCLUDE_FROM_ALL ${binding_sources} ${nanobind}/src/nb_combined.cpp)
  compile_by_folder(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _engine PREFIX "" SUFFIX ${suffix} LIBRARY_OUTPUT_DIRECTORY ${package})
  target_include_directories(${target} PRIVATE ../apps ../include ../src)
  target_include_directories(${target} SYSTEM PRIVATE ${headers} ${nanobind_headers} ${nanobind}/ext/robin_map/include
    $<TARGET_PROPERTY:Arrow::arrow_shared,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE NB_COMPACT_ASSERTIONS)
  target_compile_options(${target} PRIVATE -O1 -fno-strict-aliasing)
  set_source_files_properties(${nanobind}/src/nb_combined.cpp PROPERTIES COMPILE_OPTIONS -w)
  target_link_libraries(${target} PRIVATE headrace_shared ${CMAKE_DL_LIBS} Threads::Threads)
  add_dependencies(${target} headrace)
endfunction()

engine_module(_engine ${Python_INCLUDE_DIRS} .abi3.so)
target_compile_definitions(_engine PRIVATE Py_LIMITED_API=0x030C0000)
set_target_properties(_engine PROPERTIES EXCLUDE_FROM_ALL OFF)

# nanobind needs the stable ABI of Python 3.12, so 3.11 has a module of its own.
set(HEADRACE_PYTHON_311_HEADERS "" CACHE PATH "The folder of Python 3.11's Python.h")
if(HEADRACE_PYTHON_311_HEADERS)
  engine_module(_engine_311 ${HEADRACE_PYTHON_311_HEADERS} .cpython-311-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.so)
endif()

# The package can be imported from the build folder too.
file(MAKE_DIRECTORY ${package} ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK ${Python_EXECUTABLE} ${PROJECT_BINARY_DIR}/bin/headrace-python SYMBOLIC)
file(GLOB package_files CONFIGURE_DEPENDS headrace/*.py headrace/*.pyi headrace/py.typed)
foreach(file ${package_files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
