#include "serve/listeners.h"

#include <sys/resource.h>
#include <unistd.h>

namespace headrace::serve {
namespace {

/// Beyond the limit, this many connections are kept for long enough to be told so.
constexpr size_t kSpareConnections = 64;

uint64_t connection_bytes(const ServeOptions& options) {
  return (options.tls_cert.empty() ? 40 : 168) * kKiB + Allowance::kPrepaid;
}

/// Connections may have half of the memory that is left, so that idle ones cannot starve requests.
size_t most_connections(const Service& service) {
  constexpr rlim_t kOtherFiles = kSpareConnections + 64;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  const size_t by_files = std::max(files.rlim_max, kOtherFiles + 1) - kOtherFiles;
  const size_t by_memory = service.budget.available() / 2 / connection_bytes(service.options);
  if (std::min(by_files, by_memory) >= service.options.max_connections) return service.options.max_connections;
  service.log.note(formatted("{} leaves room for {}", by_files < by_memory ? "`ulimit -n`" : "--memory",
                             plural(std::min(by_files, by_memory), "connection")));
  return std::min(by_files, by_memory);
}

}  // namespace

Listeners::Listeners(Service& service) : service_(service), most_connections_(most_connections(service)) {
  const ServeOptions& options = service.options;
  if (options.tls_cert.empty() != options.tls_key.empty())
    throw Error(ErrorKind::kUsage, "missing_option", "--tls-cert and --tls-key go together", "Pass both, or neither.");
  for (unsigned t = 0; t < service.threads; ++t) loops_.emplace_back(std::make_unique<Loop>(service))->sweep();
  const auto listen = [&](uint16_t port, const char* option, const char* protocol, ConnectionMaker* make) {
    const auto tls =
        options.tls_cert.empty() ? nullptr : net::Tls::for_server(options.tls_cert, options.tls_key, protocol);
    auto listener = std::make_unique<net::Listener>(loops_[0]->events, options.host, port, option);
    loops_[0]->events.post([this, make, tls, started = listener.get()] {
      started->start([this, make, tls](int socket) { accept(socket, make, tls); });
    });
    return listener;
  };
  http_ = listen(options.http_port, "--http-port", "http/1.1", make_http_connection);
  if (!options.no_grpc) grpc_ = listen(options.grpc_port, "--grpc-port", "h2", make_grpc_connection);
  for (const auto& loop : loops_) threads_.emplace_back([&events = loop->events] { events.run(); });
}

Listeners::~Listeners() {
  for (const auto& loop : loops_) loop->events.stop();
}

void Listeners::accept(int socket, ConnectionMaker* make, const std::shared_ptr<net::Tls>& tls) {
  auto& [open, turned_away] = service_.connections;
  auto memory = std::make_shared<std::optional<Reservation>>();
  if (open < most_connections_ + turned_away)
    *memory = service_.budget.try_reserve(connection_bytes(service_.options), 0);
  if (!*memory && turned_away >= kSpareConnections) {
    service_.count_refusal(Status::kUnavailable);
    ::close(socket);
    return;
  }
  Loop& loop = **std::ranges::min_element(loops_, {}, [](const auto& each) { return each->load.load(); });
  ++open;
  ++loop.load;
  if (!*memory) ++turned_away;
  loop.events.post([&loop, socket, make, tls, memory] { make(loop, tls, std::move(*memory))->open(socket); });
}

void Listeners::close() {
  loops_[0]->events.post([this] {
    http_->close();
    if (grpc_) grpc_->close();
    listens_ = false;
  });
}

}  // namespace headrace::serve
