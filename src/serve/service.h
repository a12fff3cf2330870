#pragma once

#include <atomic>

#include "serve/batching/response_cache.h"
#include "serve/capacity.h"
#include "serve/host_policy.h"
#include "serve/inference.h"
#include "serve/net/event_loop.h"
#include "serve/repository.h"

namespace headrace::serve {

/// What has become of a request that was just started. If it is queued, the caller must flush the batcher.
enum class Outcome : uint8_t { kAnswered, kQueued, kHandedOver };

/// What HTTP and gRPC have in common. Thread-safe.
class Service {
 public:
  /// Only `keeper`'s thread changes the repository. Throws an Error if the options or the models will not do.
  Service(ServeOptions options, bool quiet, net::EventLoop& keeper);

  /// `header` is the value of Authorization. Throws a Refusal unless it has the token, if there is one.
  void authorise(std::optional<std::string_view> header) const;
  [[nodiscard]] bool has_token() const { return token_hash_.has_value(); }
  [[nodiscard]] bool has_cache() const { return cache_.is_on(); }
  [[nodiscard]] bool is_ready() const { return !is_draining && repository.has_models(); }

  /// On the keeper's thread: brings the models up to date with their files, and frees their idle buffers.
  void refresh();
  /// Undoes gzip or deflate within the limits, or throws a Refusal.
  void decompress(std::string_view encoding, std::string& body, Allowance& memory) const;

  /// Returns true if the answers are there at once. Otherwise the inference is queued, the caller must flush the
  /// batcher, and `done` is called on some thread. Throws a Refusal if the queue is full.
  [[nodiscard]] bool start(Inference& inference, net::Action done);
  /// Loads or unloads a model, and calls `done` on the keeper's thread, with null or why not. Throws a Refusal unless
  /// that is allowed.
  void manage(std::string name, bool loads, const std::vector<std::string>& parameters,
              std::function<void(const Refusal*)> done);

  /// If the options ask for it. A query in the path is left out.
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
    std::atomic<size_t> admitted = 0;  ///< Those of them that are within the limit.
  } connections;

 private:
  net::EventLoop& keeper_;
  const std::optional<std::array<unsigned char, 32>> token_hash_;
  const Reservation cache_memory_;
  ResponseCache cache_;
  const uint64_t spare_bytes_ = budget.available();  ///< For the models, connections and requests.
  mutable std::mutex mutex_;
  std::map<Status, uint64_t> refusals_;

 public:
  Repository repository;
  const Capacity capacity;
  Batcher batcher;  ///< It goes first, since its threads use the rest.
};

}  // namespace headrace::serve
