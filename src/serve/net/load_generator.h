// Measures a server's throughput and latency under load.
#pragma once

#include <chrono>
#include <list>

#include "headrace/results.h"
#include "serve/net/http_client.h"

namespace headrace::net {

/// Sends a list of requests repeatedly, on one thread, and times the answers.
class LoadGenerator {
 public:
  /// `requests` must outlive the generator. `tick` is called ten times a second, and stops a run by returning false.
  LoadGenerator(const Endpoint& endpoint, std::span<const std::string> requests, std::function<bool()> tick);

  /// Runs for `seconds`. Without a rate, each connection sends its next request as soon as it has an answer. With one,
  /// requests fall due evenly, and waiting for a free connection counts as latency. Connections stay open afterwards.
  [[nodiscard]] BenchLevel run(uint32_t connections, std::optional<double> rate, double seconds);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  [[nodiscard]] double next_due() const;
  void send_due();
  void send(HttpClient& client, double due);
  void watch();
  void record(double seconds);
  [[nodiscard]] double quantile(double share) const;

  const Endpoint& endpoint_;
  const std::span<const std::string> requests_;
  const std::function<bool()> tick_;
  size_t next_request_ = 0;
  EventLoop loop_;
  std::list<HttpClient> clients_;
  bool has_alarm_ = false;

  // The following members describe the current run.
  BenchLevel level_;
  Clock::time_point start_;
  double seconds_ = 0;
  bool is_cut_short_ = false;
  uint64_t sent_ = 0;
  std::vector<HttpClient*> idle_;
  std::vector<uint64_t> latencies_;  ///< A histogram in which each bucket's bound is 1% above the previous one.
};

}  // namespace headrace::net
