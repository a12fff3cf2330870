#include "serving.h"

// A connection's bytes, in pieces whose size follows from their number.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using headrace::net::HttpParser;
  HttpParser parser(HttpParser::Side::kRequests, headrace::serve::service().options.max_body);
  for (std::string_view rest(data, size); !rest.empty();) {
    const size_t count = rest.copy(parser.room().data(), std::min(parser.room().size(), 1 + size % 200));
    rest.remove_prefix(count);
    HttpParser::Progress progress = parser.advance(count);
    for (; progress == HttpParser::Progress::kDone; progress = parser.advance(0)) {
      headrace::serve::answer(parser.message());
      parser.next();
    }
    if (progress > HttpParser::Progress::kDone) break;
  }
  return 0;
}
