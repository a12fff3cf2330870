# The component `native` is the programs, the library and its headers. The component `wheel` is what pip installs.
include(CMakePackageConfigHelpers)

cmake_path(SET dependencies NORMALIZE ${Arrow_DIR}/../..)
set(programs headrace headrace-sql headrace-serve)

if(HEADRACE_BUNDLE)
  set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/headrace)
  # A program's own compiler may be older than ours, so it is given our C++ library.
  target_link_options(headrace_shared INTERFACE
    $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib/headrace> $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)
else()
  set(CMAKE_INSTALL_RPATH ${dependencies})
endif()
set_target_properties(${programs} headrace_shared PROPERTIES INSTALL_RPATH ${CMAKE_INSTALL_RPATH})

install(TARGETS ${programs} DESTINATION bin COMPONENT native)
install(TARGETS headrace_shared EXPORT headrace LIBRARY DESTINATION lib COMPONENT native INCLUDES DESTINATION include)
if(TARGET headrace_cuda)
  install(TARGETS headrace_cuda LIBRARY DESTINATION lib COMPONENT native)
endif()
install(DIRECTORY include/headrace DESTINATION include COMPONENT native)
install(EXPORT headrace FILE headraceConfig.cmake NAMESPACE headrace:: DESTINATION lib/cmake/headrace COMPONENT native)
write_basic_package_version_file(headraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headraceConfigVersion.cmake DESTINATION lib/cmake/headrace COMPONENT native)
install(DIRECTORY packaging/share DESTINATION . COMPONENT native)

if(HEADRACE_BUNDLE)
  install(CODE "set(programs $<TARGET_FILE:headrace> $<TARGET_FILE:headrace-sql> $<TARGET_FILE:headrace-serve>)\nset(libraries ${dependencies})"
    COMPONENT native)
  install(SCRIPT cmake/bundle.cmake COMPONENT native)
endif()

if(SKBUILD)
  set_target_properties(_engine PROPERTIES INSTALL_RPATH ${CMAKE_INSTALL_RPATH})
  install(TARGETS _engine headrace-sql headrace-serve DESTINATION headrace COMPONENT wheel)
  install(TARGETS ${programs} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  if(TARGET headrace_cuda)
    install(TARGETS headrace_cuda DESTINATION headrace COMPONENT wheel)
    install(TARGETS headrace_cuda DESTINATION ${SKBUILD_DATA_DIR}/lib COMPONENT wheel)
  endif()
  install(DIRECTORY packaging/share DESTINATION ${SKBUILD_DATA_DIR} COMPONENT wheel)
endif()
