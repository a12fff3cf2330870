// Accepts HTTP and gRPC connections, and shares them among event loops.
#pragma once

#include "serve/connection.h"

namespace headrace::serve {

/// Listens from its construction on. Each event loop has its own thread. The first loop also accepts connections, and
/// the others start as connections arrive.
class Listeners {
 public:
  /// Throws a usage Error if it cannot listen, and a resources Error if no thread can start.
  explicit Listeners(Service& service);
  /// Call `close`, and wait for `has_drained`, before destroying the listeners.
  ~Listeners();

  [[nodiscard]] const net::Listener& http() const { return *http_; }
  /// Returns null under --no-grpc.
  [[nodiscard]] const net::Listener* grpc() const { return grpc_.get(); }
  /// Stops accepting connections. Open ones end by themselves once the service is draining.
  void close();
  [[nodiscard]] bool has_drained() const { return !listens_ && service_.connections.open == 0; }

 private:
  void accept(int socket, ConnectionMaker* make, const std::shared_ptr<net::Tls>& tls);
  /// Returns the loop with the fewest connections, which is a new one if all have some and there is room for it.
  [[nodiscard]] Loop& choose_loop();
  /// Returns the memory for one more surplus connection, for which it may close the oldest.
  [[nodiscard]] Reservation make_room_for_surplus();

  Service& service_;
  Loop first_loop_{service_};
  std::deque<Loop> other_loops_;  ///< Only the first loop's thread changes this.
  std::unique_ptr<net::Listener> http_;
  std::unique_ptr<net::Listener> grpc_;
  std::atomic<bool> listens_ = true;
  ThreadGroup threads_;
};

}  // namespace headrace::serve
