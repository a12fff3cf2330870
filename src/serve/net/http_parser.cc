#include "serve/net/http_parser.h"

#define ZLIB_CONST
#include <zlib.h>

#include <boost/beast/http/basic_parser.hpp>
#include <utility>
#include <variant>

namespace headrace::net {
namespace {

namespace http = boost::beast::http;
using Failure = boost::system::error_code;
using Text = boost::beast::string_view;

template <bool kIsRequest>
class Reader final : public http::basic_parser<kIsRequest> {
 public:
  Reader(HttpMessage& message, uint64_t max_body) : message_(message) {
    this->eager(true);
    this->header_limit(kMaxHeadBytes);
    this->body_limit(max_body);
  }

 private:
  void on_request_impl(http::verb, Text method, Text target, int, Failure&) override {
    message_.method = method;
    message_.target = target.starts_with('/') ? target : take_authority(target);
  }
  void on_response_impl(int status, Text, int, Failure&) override { message_.status = status; }
  void on_field_impl(http::field field, Text name, Text value, Failure& failure) override {
    // A repeated Host or Origin is rejected, since a proxy and this server might each use a different one.
    if (field == http::field::host) {
      if (has_host_) failure = http::error::bad_field;
      has_host_ = true;
      if (!message_.authority) message_.authority.emplace(value);
      return;
    }
    if (field == http::field::origin) {
      if (message_.origin) failure = http::error::bad_field;
      message_.origin.emplace(value);
      return;
    }
    message_.headers += '\n';
    for (const char c : name) message_.headers += c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
    message_.headers.append(1, ':').append(value);
  }
  void on_trailer_field_impl(http::field, Text, Text, Failure&) override {}
  void on_header_impl(Failure& failure) override {
    message_.keeps_alive = this->keep_alive();
    // With any transfer encoding but chunked, the end of a request's body is unknown.
    if (kIsRequest && !this->chunked() && message_.header("transfer-encoding"))
      failure = http::error::bad_transfer_encoding;
  }
  void on_body_init_impl(const boost::optional<uint64_t>& length, Failure&) override {
    message_.body.reserve(length.value_or(0));
  }
  size_t on_body_impl(Text bytes, Failure&) override {
    message_.body += bytes;
    return bytes.size();
  }
  void on_chunk_header_impl(uint64_t, Text, Failure&) override {}
  size_t on_chunk_body_impl(uint64_t, Text bytes, Failure& failure) override { return on_body_impl(bytes, failure); }
  void on_finish_impl(Failure&) override {}

  /// If the target is a whole URL, notes its authority and returns what follows that.
  Text take_authority(Text target) {
    for (const Text scheme : {"http://", "https://"}) {
      if (!boost::beast::iequals(target.substr(0, scheme.size()), scheme)) continue;
      const size_t end = std::min(target.find_first_of("/?", scheme.size()), target.size());
      message_.authority.emplace(target.substr(scheme.size(), end - scheme.size()));
      return target.substr(end);
    }
    return target;
  }

  HttpMessage& message_;
  bool has_host_ = false;
};

}  // namespace

std::optional<std::string_view> HttpMessage::header(std::string_view name) const {
  const std::string_view all = headers;
  for (size_t at = all.find(name, 1); at != std::string_view::npos; at = all.find(name, at + 1)) {
    const size_t value = at + name.size() + 1;
    if (all[at - 1] == '\n' && value <= all.size() && all[value - 1] == ':')
      return all.substr(value, all.find('\n', value) - value);
  }
  return std::nullopt;
}

struct HttpParser::State {
  Side side;
  uint64_t max_body;
  HttpMessage message;
  std::variant<std::monostate, Reader<true>, Reader<false>> reader;
  size_t held = 0;
  std::array<char, kMaxHeadBytes> buffer;

  Progress advance(auto& parser) {
    Failure failure;
    size_t used = 0;
    while (used < held && !failure && !parser.is_done())
      used += parser.put(boost::asio::const_buffer(buffer.data() + used, held - used), failure);
    held -= used;
    std::memmove(buffer.data(), buffer.data() + used, held);
    if (failure == http::error::body_limit) return Progress::kBodyTooLarge;
    if (failure == http::error::header_limit) return Progress::kHeadTooLarge;
    if (failure && failure != http::error::need_more) return Progress::kMalformed;
    if (parser.is_done()) return Progress::kDone;
    if (held == buffer.size()) return Progress::kHeadTooLarge;
    return parser.is_header_done() ? Progress::kInBody : Progress::kInHead;
  }
};

HttpParser::HttpParser(Side side, uint64_t max_body) : state_(std::make_unique_for_overwrite<State>()) {
  state_->side = side;
  state_->max_body = max_body;
  next();
}
HttpParser::~HttpParser() = default;

std::span<char> HttpParser::room() { return std::span(state_->buffer).subspan(state_->held); }
HttpMessage& HttpParser::message() { return state_->message; }

bool HttpParser::has_begun() const {
  return state_->held > 0 || !state_->message.method.empty() || state_->message.status != 0;
}

HttpParser::Progress HttpParser::advance(size_t bytes) {
  state_->held += bytes;
  return state_->side == Side::kRequests ? state_->advance(std::get<Reader<true>>(state_->reader))
                                         : state_->advance(std::get<Reader<false>>(state_->reader));
}

void HttpParser::next() {
  HttpMessage& message = state_->message;
  for (std::string* text : {&message.method, &message.target, &message.headers, &message.body}) {
    text->clear();
    if (text->capacity() > kMaxHeadBytes / 4) text->shrink_to_fit();
  }
  message.authority.reset();
  message.origin.reset();
  message.status = 0;
  message.keeps_alive = false;
  if (state_->side == Side::kRequests) {
    state_->reader.emplace<Reader<true>>(message, state_->max_body);
  } else {
    state_->reader.emplace<Reader<false>>(message, state_->max_body);
  }
}

std::optional<std::string> inflated(std::string_view packed, const std::function<void(size_t)>& growing) {
  constexpr int kEitherHeader = MAX_WBITS + 32;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string text;
  std::array<char, kMaxHeadBytes> piece;
  for (int state = Z_OK; state != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    state = inflate(&stream, Z_NO_FLUSH);
    if (state != Z_OK && state != Z_STREAM_END) return std::nullopt;
    growing(piece.size() - stream.avail_out);
    text.append(piece.data(), piece.size() - stream.avail_out);
  }
  return stream.avail_in == 0 ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace headrace::net
