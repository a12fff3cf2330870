# The component `native` is the programs, the library and its headers. Each Python module is a component of its own,
# with its target's name.
include(CMakePackageConfigHelpers)

cmake_path(SET dependencies NORMALIZE ${Arrow_DIR}/../..)
set(programs headrace headrace-sql headrace-serve)

if(HEADRACE_BUNDLE)
  set(library_path $ORIGIN/../lib $ORIGIN/../lib/headrace)
  # A program's own compiler may be older than ours, so it is given our C++ library.
  target_link_options(headrace_shared INTERFACE
    $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib/headrace> $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)
else()
  set(library_path $ORIGIN/../lib ${dependencies})
endif()
set_target_properties(${programs} headrace_shared PROPERTIES INSTALL_RPATH "${library_path}")

install(TARGETS ${programs} DESTINATION bin COMPONENT native)
install(TARGETS headrace_shared EXPORT headrace LIBRARY DESTINATION lib COMPONENT native INCLUDES DESTINATION include)
if(TARGET headrace_cuda)
  # cuBLAS is where pip puts it beside a wheel, or else in the toolkit.
  set(cublas_path $ORIGIN/../../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib ${cublas_folder})
  set_target_properties(headrace_cuda PROPERTIES INSTALL_RPATH "${library_path};${cublas_path}")
  install(TARGETS headrace_cuda LIBRARY DESTINATION lib COMPONENT native)
endif()
install(DIRECTORY include/headrace DESTINATION include COMPONENT native)
install(EXPORT headrace FILE headraceConfig.cmake NAMESPACE headrace:: DESTINATION lib/cmake/headrace COMPONENT native)
write_basic_package_version_file(headraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headraceConfigVersion.cmake DESTINATION lib/cmake/headrace COMPONENT native)
install(DIRECTORY packaging/share DESTINATION . COMPONENT native)

if(HEADRACE_BUNDLE)
  install(CODE "execute_process(COMMAND \"${dependencies}/../bin/python\" \"${PROJECT_SOURCE_DIR}/packaging/bundle.py\"
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT native)
endif()

foreach(module _engine _engine_311)
  if(TARGET ${module})
    set_target_properties(${module} PROPERTIES INSTALL_RPATH "$<IF:$<BOOL:${HEADRACE_BUNDLE}>,$ORIGIN/lib:$ORIGIN/lib/headrace,${dependencies}>")
    install(TARGETS ${module} DESTINATION . COMPONENT ${module} EXCLUDE_FROM_ALL)
  endif()
endforeach()
