// The core of the server, which HTTP and gRPC share: the models, the batcher, the response cache and the limits.
#pragma once

#include <atomic>

#include "serve/batching/response_cache.h"
#include "serve/capacity.h"
#include "serve/host_policy.h"
#include "serve/inference.h"
#include "serve/net/event_loop.h"
#include "serve/repository.h"

namespace headrace::serve {

/// The state of a request that was just started. If it is queued, the caller must flush the batcher.
enum class Outcome : uint8_t { kAnswered, kQueued, kHandedOver };

/// All public methods are thread-safe, except `refresh`.
class Service {
 public:
  /// Only `keeper`'s thread changes the repository. Throws an Error if the options or the models are not valid.
  Service(ServeOptions options, bool quiet, net::EventLoop& keeper);

  /// Throws a Refusal if the server has a token and `header`, the value of Authorization, does not carry it.
  void authorise(std::optional<std::string_view> header) const;
  [[nodiscard]] bool has_token() const { return token_hash_.has_value(); }
  [[nodiscard]] bool has_cache() const { return cache_.is_on(); }
  [[nodiscard]] bool is_ready() const { return !is_draining && repository.has_models(); }

  /// Brings the models up to date with their files, and frees their idle buffers. Call it on the keeper's thread.
  void refresh();
  /// Decompresses a gzip or deflate body in place, within the limits, or throws a Refusal.
  void decompress(std::string_view encoding, std::string& body, Allowance& memory) const;

  /// Returns true if the answers are there at once. Otherwise the inference is queued, the caller must flush the
  /// batcher, and `done` is called on some thread. Throws a Refusal if the queue is full.
  [[nodiscard]] bool start(Inference& inference, net::Action done);
  /// Loads or unloads a model, and calls `done` on the keeper's thread with null or the reason for failure. Throws a
  /// Refusal if the options do not allow that.
  void manage(std::string name, bool loads, const std::vector<std::string>& parameters,
              std::function<void(const Refusal*)> done);

  /// Logs a request, without its query string, if the options ask for that.
  void log_request(std::string_view method, std::string_view path, Status status, Clock::time_point started) const;
  void count_refusal(Status status);
  [[nodiscard]] std::map<Status, uint64_t> refusals() const;

  const ServeOptions options;
  const Log log;
  HostPolicy hosts{options};  ///< It does not change once requests arrive.
  MemoryBudget budget;
  RequestBudget request_budget{budget};
  std::atomic<bool> is_draining = false;
  struct {
    std::atomic<size_t> open = 0;
    std::atomic<size_t> admitted = 0;  ///< The open connections that are within the limit.
  } connections;

 private:
  net::EventLoop& keeper_;
  const std::optional<std::array<unsigned char, 32>> token_hash_;
  const Reservation cache_memory_;
  ResponseCache cache_;
  const uint64_t spare_bytes_ = budget.available();  ///< The memory left for models, connections and requests.
  mutable std::mutex mutex_;
  std::map<Status, uint64_t> refusals_;

 public:
  Repository repository;
  const Capacity capacity;
  Batcher batcher;  ///< Declared last so that it is destroyed first, since its threads use the rest.
};

}  // namespace headrace::serve
