#include "serve/serve.h"

#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "runtime/os/machine.h"
#include "runtime/os/standard_streams.h"
#include "serve/listeners.h"

namespace headrace::serve {
namespace {

constexpr double kHousekeepingSeconds = 0.25;

/// The Python package puts its process ID in HEADRACE_PARENT, so that its servers end if it is killed.
bool has_lost_its_owner() {
  const char* owner = std::getenv("HEADRACE_PARENT");
  return owner != nullptr && owner != std::to_string(::getppid());
}

class Server {
 public:
  Server(const ServeOptions& options, bool quiet, net::EventLoop& keeper)
      : keeper_(keeper), service_(options, quiet, keeper), listeners_(service_) {
    if (!listeners_.http().is_loopback() && (!service_.has_token() || options.tls_cert.empty())) {
      Log::warn(service_.has_token() ? "without --tls-cert, the token and the rows cross the network as they are"
                                     : "anyone who can reach this machine can use the models. Pass --token-file.");
    }
  }

  void announce(bool json, bool quiet) const {
    const std::string host = listeners_.http().host();
    const std::string url =
        formatted("http{}://{}:{}", service_.options.tls_cert.empty() ? "" : "s", host, listeners_.http().port());
    const std::string grpc = listeners_.grpc() != nullptr ? formatted("{}:{}", host, listeners_.grpc()->port()) : "";
    nlohmann::ordered_json report{{"url", url}};
    if (!grpc.empty()) report["grpc"] = grpc;
    report["models"] = nlohmann::json::array();
    std::string name = "NAME";
    for (const auto& [key, model, problem] : service_.repository.list()) {
      if (!model) continue;
      name = model->name;
      report["models"].push_back({{"name", name}, {"version", model->version}, {"digest", model->digest.hex()}});
    }
    const std::string text =
        formatted("Serving on {0}{1}\n  curl {0}/v2/models/{2}\n  curl {0}/predict/{2} -d @records.json\n", url,
                  grpc.empty() ? "" : ", and gRPC on " + grpc, name);
    if (json) {
      std::fputs((report.dump() + "\n").c_str(), stdout);
    } else if (!quiet) {
      std::fputs(text.c_str(), stdout);
    }
    finish_standard_output();
  }

  void do_housekeeping() {
    service_.refresh();
    if (!service_.is_draining && has_lost_its_owner()) drain();
    release_free_memory();
    keeper_.after(kHousekeepingSeconds, [this] { do_housekeeping(); });
  }

  /// Starts a graceful shutdown. A second call, for a second signal, ends the process at once.
  void drain() {
    if (service_.is_draining.exchange(true)) ::_exit(static_cast<int>(ErrorKind::kInterrupted));
    service_.log.note("finishing the requests that are under way");
    service_.batcher.hurry();
    listeners_.close();
    stop_once_drained();
  }

 private:
  void stop_once_drained() {
    if (listeners_.has_drained()) return keeper_.stop();
    keeper_.after(0.01, [this] { stop_once_drained(); });
  }

  net::EventLoop& keeper_;
  Service service_;
  Listeners listeners_;
};

}  // namespace

int run_server(const ServeOptions& options, bool json, bool quiet) {
  net::EventLoop keeper;
  std::optional<Server> server;
  int status = 0;
  keeper.on_signal([&](int number) {
    status = number == SIGINT ? static_cast<int>(ErrorKind::kInterrupted) : 0;
    server->drain();
  });
  try {
    server.emplace(options, quiet, keeper);
  } catch (const Error& error) {
    // The step that ran out of memory does not know what later steps need, so work out the whole budget.
    if (error.code() == "memory_budget") throw budget_too_small(options);
    throw;
  }
  server->announce(json, quiet);
  server->do_housekeeping();
  keeper.run();
  return status;
}

}  // namespace headrace::serve
