# The program behind `headrace serve`. It takes only what it needs from the other libraries, and so does not load Arrow.

find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

headrace_messages(headrace_wire src/serve/inference.proto)

headrace_library(headrace_server serve EXCEPT serve/batching serve/net)
optimise(headrace_server -O2)
target_compile_definitions(headrace_server PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(headrace_server PUBLIC headrace_values headrace_net simdjson::simdjson
  PRIVATE headrace_wire ${NGHTTP2_LIBRARY} prometheus-cpp::core OpenSSL::Crypto nlohmann_json::nlohmann_json)

add_executable(headrace-serve apps/server/main.cc)
target_link_libraries(headrace-serve PRIVATE headrace_server headrace_engine)

