#pragma once

#include <deque>
#include <unordered_set>

#include "serve/json_requests.h"
#include "serve/service.h"

namespace headrace::serve {

/// After this long without a request, a connection is closed.
inline constexpr std::chrono::minutes kIdleTime(5);
/// While draining, a request that is already on its way gets this long to arrive.
inline constexpr std::chrono::milliseconds kLastCall(250);
/// For how long a connection that is refused, or has had its last answer, is still read.
inline constexpr std::chrono::seconds kLingerTime(2);

class Connection;

/// What a new connection has been granted.
struct Admission {
  /// If not, it is surplus: it may only be told so, or ask after the server's health.
  bool is_admitted = false;
  Reservation memory;
};

/// One thread's share of the connections, of both protocols.
struct Loop {
  explicit Loop(Service& served) : service(served), decoder(served.options.max_rows) {}

  /// Once every socket that is ready now has been read, so that their requests share a batch.
  void flush_soon();
  /// Has the connections check their deadlines and the decoder give back its buffers, now and from now on.
  void sweep();

  Service& service;
  JsonRequests decoder;
  std::unordered_set<Connection*> connections;
  std::deque<Connection*> surplus;  ///< Those that are not admitted, the oldest first.
  std::atomic<size_t> load = 0;
  bool will_flush = false;
  net::EventLoop events;
};

/// It lives for as long as an operation or a request of its own is under way, and only ever runs on its loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, std::shared_ptr<net::Tls> tls, Admission admission);
  virtual ~Connection();

  void open(int socket);
  [[nodiscard]] bool has_memory() const { return admission_.memory.bytes() > 0; }
  /// Closes its socket at once, and hands its memory to the connection that takes its place.
  [[nodiscard]] Reservation evict();
  virtual void check_deadlines(Clock::time_point now) = 0;

 protected:
  virtual void start() = 0;
  [[nodiscard]] Clock::duration timeout() const { return duration_of(service.options.timeout); }
  [[nodiscard]] bool is_admitted() const { return admission_.is_admitted; }
  [[nodiscard]] static Refusal not_admitted();
  /// Closing on unread bytes resets a connection, which can destroy its last answer. So this reads them first.
  void linger();

  Loop& loop;
  Service& service;
  net::Channel channel;
  Clock::time_point deadline;

 private:
  void discard();

  Admission admission_;
  std::vector<char> discarded_;
};

using ConnectionMaker = std::shared_ptr<Connection>(Loop&, std::shared_ptr<net::Tls>, Admission);
ConnectionMaker make_http_connection;
ConnectionMaker make_grpc_connection;

}  // namespace headrace::serve
