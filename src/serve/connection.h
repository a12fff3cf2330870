#pragma once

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

/// One thread's share of the connections, of both protocols.
struct Loop {
  explicit Loop(Service& served) : service(served), decoder(served.options.max_rows) {}

  /// Once every socket that is ready now has been read, so that their requests share a batch.
  void flush_soon();
  /// Has the connections check their deadlines, now and from now on.
  void sweep();

  Service& service;
  JsonRequests decoder;
  std::unordered_set<Connection*> connections;
  std::atomic<size_t> load = 0;
  bool will_flush = false;
  net::EventLoop events;
};

/// It lives for as long as an operation or a request of its own is under way, and only ever runs on its loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// One that is not admitted has no memory. It may only be told so, or ask after the server's health.
  Connection(Loop& loop, std::shared_ptr<net::Tls> tls, std::optional<Reservation> memory);
  virtual ~Connection();

  void open(int socket);
  virtual void check_deadlines(Clock::time_point now) = 0;

 protected:
  virtual void start() = 0;
  [[nodiscard]] Clock::duration timeout() const { return duration_of(service.options.timeout); }
  [[nodiscard]] bool is_admitted() const { return memory_.has_value(); }
  [[nodiscard]] static Refusal not_admitted();
  /// Closing on unread bytes resets a connection, which can destroy its last answer. So this reads them first.
  void linger();

  Loop& loop;
  Service& service;
  net::Channel channel;
  Clock::time_point deadline;

 private:
  void discard();

  const std::optional<Reservation> memory_;
  std::vector<char> discarded_;
};

using ConnectionMaker = std::shared_ptr<Connection>(Loop&, std::shared_ptr<net::Tls>, std::optional<Reservation>);
ConnectionMaker make_http_connection;
ConnectionMaker make_grpc_connection;

}  // namespace headrace::serve
