#pragma once

#include "serve/connection.h"

namespace headrace::serve {

/// Takes connections of both protocols from its construction on, with an event loop on each of the service's threads.
class Listeners {
 public:
  /// Throws a usage Error if it cannot listen.
  explicit Listeners(Service& service);
  /// Drain it first.
  ~Listeners();

  [[nodiscard]] const net::Listener& http() const { return *http_; }
  /// Null with --no-grpc.
  [[nodiscard]] const net::Listener* grpc() const { return grpc_.get(); }
  /// Takes no more connections. The others end by themselves once the service is draining.
  void close();
  [[nodiscard]] bool has_drained() const { return !listens_ && service_.connections.open == 0; }

 private:
  void accept(int socket, ConnectionMaker* make, const std::shared_ptr<net::Tls>& tls);

  Service& service_;
  size_t most_connections_ = 0;
  std::vector<std::unique_ptr<Loop>> loops_;
  std::unique_ptr<net::Listener> http_;
  std::unique_ptr<net::Listener> grpc_;
  std::atomic<bool> listens_ = true;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace::serve
