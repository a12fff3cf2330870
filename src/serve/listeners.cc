#include "serve/listeners.h"

namespace headrace::serve {

Listeners::Listeners(Service& service)
    : service_(service), threads_(service.capacity.threads, service.request_budget.spare_memory()) {
  const ServeOptions& options = service.options;
  if (options.tls_cert.empty() != options.tls_key.empty())
    throw Error(ErrorKind::kUsage, "missing_option", "[--tls-cert] and [--tls-key] go together"_msg,
                "Pass both, or neither.");
  first_loop_.sweep();
  const auto listen = [&](uint16_t port, const char* option, const char* protocol, ConnectionMaker* make) {
    const auto tls =
        options.tls_cert.empty() ? nullptr : net::Tls::for_server(options.tls_cert, options.tls_key, protocol);
    auto listener = std::make_unique<net::Listener>(first_loop_.events, options.host, port, option);
    first_loop_.events.post([this, make, tls, started = listener.get()] {
      started->start([this, make, tls](int socket) { accept(socket, make, tls); });
    });
    return listener;
  };
  http_ = listen(options.http_port, "[--http-port]"_msg, "http/1.1", make_http_connection);
  if (!http_->is_loopback()) service.hosts.open_to_network();
  if (!options.no_grpc) grpc_ = listen(options.grpc_port, "[--grpc-port]"_msg, "h2", make_grpc_connection);
  threads_.start_first([this] { first_loop_.events.run(); });
}

Listeners::~Listeners() {
  first_loop_.events.stop();
  for (Loop& loop : other_loops_) loop.events.stop();
}

void Listeners::accept(int socket, ConnectionMaker* make, const std::shared_ptr<net::Tls>& tls) {
  auto& [open, admitted] = service_.connections;
  std::optional<Reservation> memory;
  if (admitted < service_.capacity.connections)
    memory = service_.budget.try_reserve(connection_bytes(service_.options), 0);
  const auto admission =
      std::make_shared<Admission>(memory.has_value(), memory ? std::move(*memory) : make_room_for_surplus());
  // Surplus connections stay on this loop, which can then close one at once.
  Loop& loop = admission->is_admitted ? choose_loop() : first_loop_;
  if (admission->is_admitted) ++admitted;
  ++open;
  ++loop.load;
  loop.events.dispatch([&loop, socket, make, tls, admission] { make(loop, tls, std::move(*admission))->open(socket); });
}

Loop& Listeners::choose_loop() {
  Loop* chosen = &first_loop_;
  for (Loop& loop : other_loops_) {
    if (loop.load < chosen->load) chosen = &loop;
  }
  if (chosen->load == 0) return *chosen;
  const bool has_started = threads_.try_start([this] {
    Loop& loop = other_loops_.emplace_back(service_);
    loop.sweep();
    return [&loop] { loop.events.run(); };
  });
  if (has_started) return other_loops_.back();
  if (other_loops_.size() == threads_.size()) other_loops_.pop_back();  // Its thread did not start.
  return *chosen;
}

Reservation Listeners::make_room_for_surplus() {
  std::deque<Connection*>& surplus = first_loop_.surplus;
  if (surplus.size() < service_.capacity.surplus_connections) {
    if (std::optional<Reservation> memory = service_.request_budget.reserve_spare(connection_bytes(service_.options)))
      return std::move(*memory);
    const auto is_prepaid = [](const Connection* connection) { return !connection->has_memory(); };
    if (std::cmp_less(std::ranges::count_if(surplus, is_prepaid), kPrepaidSurplusConnections)) return {};
  }
  // A health check sends its request at once, so the oldest connection is the least likely to be one.
  Connection* oldest = surplus.front();
  surplus.pop_front();
  return oldest->evict();
}

void Listeners::close() {
  first_loop_.events.post([this] {
    http_->close();
    if (grpc_) grpc_->close();
    listens_ = false;
  });
}

}  // namespace headrace::serve
