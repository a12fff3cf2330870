#include "serve/connection.h"

namespace headrace::serve {

void Loop::flush_soon() {
  constexpr std::chrono::microseconds kMaxInlineBatchTime(500);
  if (will_flush) return;
  will_flush = true;
  events.post([this, kMaxInlineBatchTime] {
    will_flush = false;
    service.batcher.flush(kMaxInlineBatchTime);
  });
}

void Loop::sweep() {
  for (const Clock::time_point now = Clock::now(); Connection* connection : connections)
    connection->check_deadlines(now);
  decoder.release_buffers();
  events.after(0.1, [this] { sweep(); });
}

Connection::Connection(Loop& on, std::shared_ptr<net::Tls> tls, Admission admission)
    : loop(on), service(on.service), channel(on.events, std::move(tls)), admission_(std::move(admission)) {
  loop.connections.insert(this);
  if (!is_admitted()) loop.surplus.push_back(this);
}

Connection::~Connection() {
  loop.connections.erase(this);
  --loop.load;
  if (is_admitted()) {
    --service.connections.admitted;
  } else {
    std::erase(loop.surplus, this);
  }
  --service.connections.open;
}

void Connection::open(int socket) {
  deadline = Clock::now() + (is_admitted() ? timeout() : kLingerTime);
  channel.adopt(socket, [self = shared_from_this()](const std::string& problem) {
    if (problem.empty()) self->start();
  });
}

Reservation Connection::evict() {
  channel.close();
  return std::move(admission_.memory);
}

Refusal Connection::not_admitted() {
  return {Status::kUnavailable, "the server has as many connections as --max-connections and --memory allow"};
}

void Connection::linger() {
  channel.end_writing();
  deadline = Clock::now() + (service.is_draining ? kDrainGraceTime : kLingerTime);
  discarded_.resize(8 * kKiB);
  discard();
}

void Connection::discard() {
  channel.read_some(discarded_, [self = shared_from_this()](size_t bytes) {
    if (bytes > 0) self->discard();
  });
}

}  // namespace headrace::serve
