// An HTTP/1.1 connection, which reads a request, waits for its answer and writes it, one request at a time.
#include <ctime>

#include "serve/connection.h"
#include "serve/http_exchange.h"

namespace headrace::serve {
namespace {

using Progress = net::HttpParser::Progress;

std::string_view status_line(Status status) {
  switch (status) {
    case Status::kOk: return "200 OK";
    case Status::kBadRequest: return "400 Bad Request";
    case Status::kUnauthorised: return "401 Unauthorized\r\nWWW-Authenticate: Bearer";
    case Status::kForbidden: return "403 Forbidden";
    case Status::kNotFound: return "404 Not Found";
    case Status::kWrongMethod: return "405 Method Not Allowed";
    case Status::kTooLarge: return "413 Content Too Large";
    case Status::kUnknownEncoding: return "415 Unsupported Media Type";
    case Status::kQueueFull: return "429 Too Many Requests\r\nRetry-After: 1";
    case Status::kHeadTooLarge: return "431 Request Header Fields Too Large";
    case Status::kUnavailable: return "503 Service Unavailable\r\nRetry-After: 1";
    default: return "500 Internal Server Error";
  }
}

/// Returns the current time for the Date header. Each thread formats it at most once a second.
const char* http_date() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, 32> text{};
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    formatted_at = now;
    std::tm parts{};
    std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", ::gmtime_r(&now, &parts));
  }
  return text.data();
}

void write_head(const HttpResponse& response, bool keeps_alive, std::string& head) {
  head.assign("HTTP/1.1 ").append(status_line(response.status));
  head.append("\r\nDate: ").append(http_date());
  head.append("\r\nContent-Type: ").append(response.content_type);
  head.append("\r\nContent-Length: ").append(std::to_string(response.body.size()));
  if (response.json_bytes)
    head.append("\r\nInference-Header-Content-Length: ").append(std::to_string(*response.json_bytes));
  head.append(response.version_headers);
  if (!response.allowed_method.empty()) head.append("\r\nAllow: ").append(response.allowed_method);
  head.append(keeps_alive ? "\r\nConnection: keep-alive\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
}

class HttpConnection final : public Connection {
 public:
  using Connection::Connection;

  void check_deadlines(Clock::time_point now) override {
    if (service.is_draining && is_idle_) deadline = std::min(deadline, now + kDrainGraceTime);
    if (now > deadline) channel.close();
  }

 private:
  void start() override { read(); }

  void read() {
    channel.read_some(parser_.room(), [this, self = shared_from_this()](size_t bytes) {
      if (bytes > 0) advance(bytes);
    });
  }

  void advance(size_t bytes) {
    if (is_idle_) {
      is_idle_ = false;
      started_ = Clock::now();
      if (is_admitted()) deadline = started_ + timeout();
    }
    try {
      const Progress progress = parser_.advance(bytes);
      if (progress == Progress::kInHead) return read();
      const bool may_proceed =
          is_admitted() || (progress == Progress::kDone && parser_.message().target.starts_with("/v2/health/"));
      if (!may_proceed) throw not_admitted();
      if (progress == Progress::kInBody) return read_body();
      if (progress == Progress::kDone) return handle();
      if (progress == Progress::kBodyTooLarge) throw body_too_large(service.options.max_body);
      if (progress == Progress::kMalformed) throw Refusal("the request is not valid HTTP/1.1");
      throw Refusal(Status::kHeadTooLarge, "the headers are larger than " + format_bytes(net::kMaxHeadBytes));
    } catch (const std::exception& error) {
      exchange_.refuse(Refusal::of(error));
      respond(false);
    }
  }

  void read_body() {
    exchange_.admit(parser_.message());
    const bool awaits_continue =
        !is_in_body_ && lower(parser_.message().header("expect").value_or("")) == "100-continue";
    is_in_body_ = true;
    if (!awaits_continue) return read();
    channel.write("HTTP/1.1 100 Continue\r\n\r\n", "", [this, self = shared_from_this()](size_t bytes) {
      if (bytes > 0) read();
    });
  }

  void handle() {
    deadline = Clock::time_point::max();
    // The connection holds its own reference instead of giving one to another thread, so it is destroyed on its loop.
    waiting_ = shared_from_this();
    const auto resume = [this] {
      const std::shared_ptr<Connection> self = std::move(waiting_);
      respond(true);
    };
    loop.decoder.keep_buffers(service.request_budget);
    const auto outcome = exchange_.start(parser_.message(), [this, resume] { loop.events.dispatch(resume); });
    if (outcome == Outcome::kQueued) loop.flush_soon();
    if (outcome == Outcome::kAnswered) resume();
  }

  void respond(bool has_read_all) {
    const net::HttpMessage& request = parser_.message();
    const HttpResponse& response = exchange_.finish();
    const bool keeps_alive = has_read_all && request.keeps_alive && is_admitted() && !service.is_draining;
    service.log_request(request.method, request.target, response.status, started_);
    write_head(response, keeps_alive, head_);
    deadline = Clock::now() + timeout();
    channel.write(head_, request.method == "HEAD" ? std::string_view() : response.body,
                  [this, self = shared_from_this(), keeps_alive](size_t bytes) {
                    if (bytes > 0) start_next_request(keeps_alive);
                  });
  }

  void start_next_request(bool keeps_alive) {
    exchange_.clear();
    parser_.next();
    if (!keeps_alive) return linger();
    is_in_body_ = false;
    is_idle_ = true;
    if (parser_.has_begun()) return advance(0);
    deadline = Clock::now() + kIdleTime;
    read();
  }

  net::HttpParser parser_{net::HttpParser::Side::kRequests, service.options.max_body};
  HttpExchange exchange_{service, loop.decoder};
  std::shared_ptr<Connection> waiting_;
  std::string head_;
  Clock::time_point started_;
  bool is_idle_ = true;
  bool is_in_body_ = false;
};

}  // namespace

std::shared_ptr<Connection> make_http_connection(Loop& loop, std::shared_ptr<net::Tls> tls, Admission admission) {
  return std::make_shared<HttpConnection>(loop, std::move(tls), std::move(admission));
}

}  // namespace headrace::serve
