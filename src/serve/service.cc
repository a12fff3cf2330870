#include "serve/service.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "serve/net/credentials.h"
#include "serve/net/http_parser.h"

namespace headrace::serve {
namespace {

std::array<unsigned char, 32> hash_of(std::string_view token) {
  std::array<unsigned char, 32> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), hash.data());
  return hash;
}

std::optional<std::array<unsigned char, 32>> hash_of_token(const ServeOptions& options) {
  const std::string token = net::bearer_token(options.token_file);
  return token.empty() ? std::nullopt : std::optional(hash_of(token));
}

/// Returns the free memory, and throws an Error if that is too little.
uint64_t bytes_for_requests(MemoryBudget& budget) {
  std::ignore = budget.reserve(kMinRequestBytes, "handling requests");
  return budget.available();
}

}  // namespace

Service::Service(ServeOptions given, bool quiet, net::EventLoop& keeper)
    : options(std::move(given)),
      log(quiet),
      budget(budget_bytes(options), baseline_bytes()),
      keeper_(keeper),
      token_hash_(hash_of_token(options)),
      cache_memory_(budget.reserve(response_cache_bytes(options), "the response cache")),
      cache_(cache_memory_.bytes()),
      repository(options, budget, log),
      capacity(plan_capacity(options, bytes_for_requests(budget), log)),
      batcher({capacity.threads, options.max_batch, duration_of(options.batch_delay), options.max_queue,
               duration_of(options.timeout)},
              request_budget.spare_memory()) {
  if (options.batch_delay > options.timeout)
    throw Error(ErrorKind::kUsage, "bad_option", "[--batch-delay] is longer than [--timeout]"_msg,
                "Raise [--timeout] too."_msg);
  refresh();
}

void Service::refresh() {
  repository.refresh();
  uint64_t held = kMiB;  // Allow for a few connections.
  for (const Repository::Listing& item : repository.list()) {
    if (!item.model) continue;
    held += item.model->reserved_bytes();
    batcher.release_idle_lanes(*item.model->queue);
  }
  request_budget.max_bytes = spare_bytes_ - std::min(held, spare_bytes_);
}

void Service::decompress(std::string_view encoding, std::string& body, Allowance& memory) const {
  if (encoding == "identity") return;
  if (lower(encoding) != "gzip" && lower(encoding) != "deflate")
    throw Refusal(Status::kUnknownEncoding, formatted("the encoding {} is neither gzip nor deflate", quote(encoding)));
  uint64_t size = 0;
  std::optional<std::string> whole = net::inflated(body, [&](size_t more) {
    size += more;
    if (size > options.max_body) throw body_too_large(options.max_body);
    memory.take(2 * more);
  });
  if (!whole) throw Refusal(formatted("the body is not valid {}", encoding));
  body = std::move(*whole);
}

void Service::authorise(std::optional<std::string_view> header) const {
  constexpr std::string_view kScheme = "bearer ";
  if (!token_hash_) return;
  if (header && lower(header->substr(0, kScheme.size())) == kScheme) {
    const std::array<unsigned char, 32> hash = hash_of(trim(header->substr(kScheme.size())));
    if (CRYPTO_memcmp(hash.data(), token_hash_->data(), hash.size()) == 0) return;
  }
  throw Refusal(Status::kUnauthorised, "the server needs its token, in the header `Authorization: Bearer TOKEN`");
}

bool Service::start(Inference& inference, net::Action done) {
  Ticket& ticket = inference.ticket;
  const ServedModel& model = *inference.model;
  if (inference.rows() == 0) return true;
  if (cache_.is_on()) {
    const Clock::time_point start = Clock::now();
    ticket.answers.resize(inference.rows() * model.queue->width());
    inference.was_cached = cache_.find(model.answers_digest, ticket.rows, ticket.answers);
    inference.lookup = Clock::now() - start;
    if (inference.was_cached) return true;
  }
  ticket.done = [this, &inference, done = std::move(done)] {
    if (cache_.is_on() && !inference.ticket.failed)
      cache_.insert(inference.model->answers_digest, inference.ticket.rows, inference.ticket.answers);
    done();
  };
  if (batcher.submit(model.queue, ticket)) return false;
  throw Refusal(Status::kQueueFull, formatted("too many requests are waiting for {}. Try again.", quote(model.name)));
}

void Service::manage(std::string name, bool loads, const std::vector<std::string>& parameters,
                     std::function<void(const Refusal*)> done) {
  if (!options.allow_load)
    throw Refusal(Status::kForbidden, "loading and unloading on request are off. Serve with --allow-load.");
  for (const std::string& parameter : parameters) {
    if (parameter == "config" || parameter.starts_with("file:"))
      throw Refusal(formatted("the parameter {} is not supported. Put the model into the folder.", quote(parameter)));
  }
  keeper_.post([this, name = std::move(name), loads, done = std::move(done)] {
    std::optional<Refusal> refusal;
    try {
      if (loads) {
        repository.load(name);
      } else {
        repository.unload(name);
      }
    } catch (const std::exception& error) {
      refusal = Refusal::of(error);
    }
    done(refusal ? &*refusal : nullptr);
  });
}

void Service::log_request(std::string_view method, std::string_view path, Status status,
                          Clock::time_point started) const {
  if (!options.log_requests) return;
  Log::write(formatted("{} {} {} {:.3f} ms", printable(method.substr(0, 16)),
                       printable(path.substr(0, std::min<size_t>(path.find('?'), 256))), static_cast<int>(status),
                       static_cast<double>(nanoseconds(Clock::now() - started)) * 1e-6));
}

void Service::count_refusal(Status status) {
  const std::scoped_lock lock(mutex_);
  ++refusals_[status];
}

std::map<Status, uint64_t> Service::refusals() const {
  const std::scoped_lock lock(mutex_);
  return refusals_;
}

}  // namespace headrace::serve
