#include "serve/metrics.h"

#include <prometheus/text_serializer.h>

#include <sstream>

#include "runtime/os/machine.h"

namespace headrace::serve {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  void count(const std::string& name, const char* help, const Labels& labels, uint64_t value) {
    add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }
  void gauge(const std::string& name, const char* help, const Labels& labels, uint64_t value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }
  /// The values are divided by `unit`.
  void histogram(const std::string& name, const char* help, const Labels& labels, const auto& values, double unit) {
    prometheus::ClientMetric::Histogram& out = add(name, help, MetricType::Histogram, labels).histogram;
    out = {values.count, static_cast<double>(values.sum) / unit};
    uint64_t below = 0;
    for (size_t b = 0; b < values.buckets.size(); ++b) {
      below += values.buckets[b];
      out.bucket.push_back({below, static_cast<double>(values.bound(b)) / unit});
    }
    out.bucket.back().upper_bound = INFINITY;
  }

  [[nodiscard]] std::string text() const {
    std::ostringstream out;
    prometheus::TextSerializer().Serialize(out, families_);
    return out.str();
  }

 private:
  prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type, const Labels& labels) {
    auto family = std::ranges::find(families_, "headrace_" + name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {"headrace_" + name, help, type});
    return family->metric.emplace_back(prometheus::ClientMetric{.label = labels});
  }

  std::vector<prometheus::MetricFamily> families_;
};

Labels with(Labels labels, const char* name, std::string value) {
  labels.push_back({name, std::move(value)});
  return labels;
}

void add_model(Families& out, const Labels& labels, const ServedModel& model, const Batcher& batcher) {
  const Counts counts = model.queue->statistics().counts();
  out.gauge("model_info", "The model that is being served", with(labels, "digest", model.digest.hex()), 1);
  for (const auto& [outcome, count] : {std::pair("success", counts.success.count), {"failure", counts.failure.count}})
    out.count("requests_total", "Requests for predictions", with(labels, "outcome", outcome), count);
  out.gauge("queued_requests", "Requests that wait for their batch to start", labels, batcher.queued(*model.queue));
  out.histogram("request_seconds", "From a request's last byte until its answer is encoded", labels, counts.success,
                1e9);
  out.histogram("queue_seconds", "How long a request waits for its batch to start", labels, counts.queue, 1e9);
  out.histogram("compute_seconds", "How long a request's batch takes", labels, counts.compute, 1e9);
  out.histogram("batch_rows", "The rows in a batch", labels, counts.batch_rows, 1);
  out.count("cache_hits_total", "Requests that the response cache answered", labels, counts.cache_hit.count);
  out.count("cache_misses_total", "Requests that it could not", labels, counts.cache_miss.count);
}

}  // namespace

std::string prometheus_metrics(const Service& service) {
  Families out;
  for (const auto& [key, model, problem] : service.repository.list()) {
    const Labels labels{{"model", key.first}, {"version", std::to_string(key.second)}};
    out.gauge("model_file_loaded", "0 if the model's file, as it is now, is not being served", labels,
              model && problem.empty() ? 1 : 0);
    if (model) add_model(out, labels, *model, service.batcher);
  }
  for (const auto& [status, count] : service.refusals()) {
    out.count("refusals_total", "Requests of any kind that were refused, by HTTP status",
              {{"status", std::to_string(static_cast<int>(status))}}, count);
  }
  out.gauge("connections", "Open connections", {}, service.connections.open);
  out.gauge("memory_budget_bytes", "The memory budget", {}, service.budget.limit());
  out.gauge("memory_reserved_bytes", "How much of it is spoken for", {},
            service.budget.limit() - service.budget.available());
  out.gauge("memory_resident_bytes", "As the kernel counts it", {}, resident_bytes());
  return out.text();
}

}  // namespace headrace::serve
