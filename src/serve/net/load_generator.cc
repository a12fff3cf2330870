#include "serve/net/load_generator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace headrace::net {
namespace {

constexpr double kMinLatency = 1e-6;
constexpr double kStep = 1.01;
constexpr size_t kSteps = 2400;
/// Overdue requests are still sent for this many seconds after a run ends.
constexpr double kOvertime = 1;
/// Answers are still awaited for this many seconds after a run ends.
constexpr double kTimeoutSeconds = 30;

}  // namespace

LoadGenerator::LoadGenerator(const Endpoint& endpoint, std::span<const std::string> requests,
                             std::function<bool()> tick)
    : endpoint_(endpoint), requests_(requests), tick_(std::move(tick)) {
  loop_.post([this] { watch(); });
}

BenchLevel LoadGenerator::run(uint32_t connections, std::optional<double> rate, double seconds) {
  while (clients_.size() > connections) clients_.pop_back();
  while (clients_.size() < connections) clients_.emplace_back(loop_, endpoint_);
  idle_.clear();
  for (HttpClient& client : clients_) idle_.push_back(&client);
  level_ = {connections, rate};
  latencies_.assign(kSteps, 0);
  sent_ = 0;
  seconds_ = seconds;
  start_ = Clock::now();
  loop_.post([this] { send_due(); });
  loop_.run();

  const double end = now();
  // Requests that were never sent count with the time that they had waited so far.
  while (rate && !is_cut_short_ && next_due() < seconds) {
    record(end - next_due());
    ++sent_;
    ++level_.failures["unsent"];
  }
  level_.requests_per_second = static_cast<double>(level_.requests) / std::max(end, seconds);
  level_.latency = {{"p50", quantile(0.5)}, {"p90", quantile(0.9)}, {"p99", quantile(0.99)}, {"max", quantile(1)}};
  return level_;
}

double LoadGenerator::next_due() const { return level_.rate ? static_cast<double>(sent_) / *level_.rate : now(); }

void LoadGenerator::send_due() {
  for (; !idle_.empty(); ++sent_) {
    const double due = next_due();
    const double wait = due - now();
    if (due >= seconds_ || is_cut_short_ || now() > seconds_ + kOvertime) {
      if (idle_.size() == clients_.size()) loop_.stop();
      return;
    }
    if (wait > 0) {
      if (has_alarm_) return;
      has_alarm_ = true;
      return loop_.after(std::min(wait, 0.05), [this] {
        has_alarm_ = false;
        send_due();
      });
    }
    HttpClient& client = *idle_.back();
    idle_.pop_back();
    send(client, due);
  }
}

void LoadGenerator::send(HttpClient& client, double due) {
  client.send(requests_[next_request_++ % requests_.size()],
              [this, &client, due](const HttpMessage* answer, const std::string&) {
                if (answer != nullptr && answer->status == 200) {
                  ++level_.requests;
                  record(now() - due);
                } else {
                  ++level_.failures[answer != nullptr ? std::to_string(answer->status) : "connection"];
                }
                idle_.push_back(&client);
                send_due();
              });
}

void LoadGenerator::watch() {
  is_cut_short_ |= !tick_();
  if (is_cut_short_ || now() > seconds_ + kTimeoutSeconds) std::ranges::for_each(clients_, &HttpClient::cancel);
  loop_.after(0.1, [this] { watch(); });
}

void LoadGenerator::record(double seconds) {
  const double step = std::ceil(std::log(std::max(seconds / kMinLatency, 1.0)) / std::log(kStep));
  ++latencies_[std::min(static_cast<size_t>(step), kSteps - 1)];
}

double LoadGenerator::quantile(double share) const {
  const auto total = static_cast<double>(std::reduce(latencies_.begin(), latencies_.end()));
  double below = 0;
  for (size_t step = 0; step < kSteps && total > 0; ++step) {
    below += static_cast<double>(latencies_[step]);
    if (below >= share * total) return 1000 * kMinLatency * std::pow(kStep, step);
  }
  return NAN;
}

}  // namespace headrace::net
