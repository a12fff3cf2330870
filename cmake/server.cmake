# The program behind `headrace serve`. It takes only what it needs from the other libraries, and so does not load Arrow.
find_package(Protobuf CONFIG REQUIRED)
find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_library(headrace_wire STATIC src/serve/inference.proto)
protobuf_generate(TARGET headrace_wire IMPORT_DIRS src/serve APPEND_PATH PROTOC_OUT_DIR ${generated})
target_include_directories(headrace_wire SYSTEM PUBLIC ${generated})
optimise(headrace_wire -O1)
target_compile_options(headrace_wire PRIVATE -w)
target_link_libraries(headrace_wire PUBLIC protobuf::libprotobuf)

headrace_library(headrace_server serve EXCEPT serve/batching serve/net)
optimise(headrace_server -O2)
target_compile_definitions(headrace_server PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(headrace_server PUBLIC headrace_values headrace_net simdjson::simdjson
  PRIVATE headrace_wire ${NGHTTP2_LIBRARY} prometheus-cpp::core OpenSSL::Crypto nlohmann_json::nlohmann_json)

add_executable(headrace-serve apps/server/main.cc)
target_link_libraries(headrace-serve PRIVATE headrace_server headrace_engine)
target_link_options(headrace-serve PRIVATE LINKER:--as-needed)
