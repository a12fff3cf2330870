// The base class of HTTP and gRPC connections, and the event loop that they run on.
#pragma once

#include <deque>
#include <unordered_set>

#include "serve/json_requests.h"
#include "serve/service.h"

namespace headrace::serve {

/// After this long without a request, a connection is closed.
inline constexpr std::chrono::minutes kIdleTime(5);
/// While draining, a request that is already on its way gets this long to arrive.
inline constexpr std::chrono::milliseconds kDrainGraceTime(250);
/// How long a connection is still read after it is refused or has had its last answer.
inline constexpr std::chrono::seconds kLingerTime(2);

class Connection;

/// What the server has granted a new connection.
struct Admission {
  /// A connection that is not admitted is surplus. It may only check the server's health, and is otherwise refused.
  bool is_admitted = false;
  Reservation memory;
};

/// One thread's event loop, with its share of the HTTP and gRPC connections.
struct Loop {
  explicit Loop(Service& served) : service(served), decoder(served.options.max_rows) {}

  /// Flushes the batcher after every socket that is ready now has been read, so that their requests share a batch.
  void flush_soon();
  /// Checks the connections' deadlines and releases the decoder's buffers, now and then ten times a second.
  void sweep();

  Service& service;
  JsonRequests decoder;
  std::unordered_set<Connection*> connections;
  std::deque<Connection*> surplus;  ///< The connections that are not admitted, oldest first.
  std::atomic<size_t> load = 0;     ///< The number of connections, including those still on their way to this loop.
  bool will_flush = false;
  net::EventLoop events;
};

/// A client's connection. It lives while one of its operations or requests is under way, and runs only on its loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, std::shared_ptr<net::Tls> tls, Admission admission);
  virtual ~Connection();

  void open(int socket);
  [[nodiscard]] bool has_memory() const { return admission_.memory.bytes() > 0; }
  /// Closes the socket at once, and returns the connection's memory for the one that takes its place.
  [[nodiscard]] Reservation evict();
  virtual void check_deadlines(Clock::time_point now) = 0;

 protected:
  virtual void start() = 0;
  [[nodiscard]] Clock::duration timeout() const { return duration_of(service.options.timeout); }
  [[nodiscard]] bool is_admitted() const { return admission_.is_admitted; }
  [[nodiscard]] static Refusal not_admitted();
  /// Ends the connection after discarding its input. Closing with unread bytes would reset the connection, which can
  /// destroy the last answer.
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
